import signal

import numpy as np
import pandas as pd
import pytest

import geomatern as gm
from support import TRACKS

# A shell has its background jobs ignore Ctrl-C, and the processes that test it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def tracks():
    frame = pd.read_csv(TRACKS)
    return frame.assign(time=pd.to_datetime(frame.time).dt.tz_localize(None))


@pytest.fixture(scope="session")
def model():
    return gm.fit(TRACKS, group="pass")
