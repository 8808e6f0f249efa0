"""Long work beside the rest of a program: threads, Ctrl-C, forks and progress."""

import io
import multiprocessing
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import geomatern as gm
from geomatern import _run
from support import COMMAND, FIXED, NETWORK, TRACKS

# Each takes many seconds.
LONG_WORK = {
    "fit": "gm.fit(tracks, engine='exact', threads=2)",
    "estimator": "gm.GaussianProcess(engine='exact', threads=2).fit(X, np.sin(X[:, 0]) + X[::-1, 1])",
    "training": "gm.fit(tracks, engine='drf', epochs=10_000, trials=0, threads=2)",
    "grid": "model.grid(resolution=0.01, threads=2)",
}
# Prints the processor time from the interruption until the process is idle, whatever else the machine does.
SCRIPT = """
import time, numpy as np, geomatern as gm
tracks, X, _ = {tracks!r}, np.random.default_rng(1).normal(size=(7000, 2)), gm.GaussianProcess
model = gm.fit(tracks)
try:
    print(flush=True)
    {work}
except KeyboardInterrupt:
    times = [time.process_time()]
    while len(times) < 2 or times[-1] > times[-2] + 0.002:
        time.sleep(0.3)
        times.append(time.process_time())
    print(times[-1] - times[0])
"""


@pytest.mark.parametrize("work", LONG_WORK)
def test_ctrl_c_stops_the_work(work):
    script = SCRIPT.format(tracks=str(TRACKS), work=LONG_WORK[work])
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        time.sleep(1.5)
        child.send_signal(signal.SIGINT)
        assert float(child.stdout.readline()) < 1


def test_ctrl_c_stops_the_command(tmp_path):
    with subprocess.Popen([COMMAND, "fit", TRACKS, "--engine", "exact", "-o", tmp_path / "sea.gm"]) as child:
        time.sleep(1)
        child.send_signal(signal.SIGINT)
    assert (child.returncode, list(tmp_path.iterdir())) == (-signal.SIGINT, [])


def test_a_stopped_training_resumes_to_the_same_model(monkeypatch, tmp_path):
    def stop_halfway(_, stage, done, total):
        if stage == "training" and done > total / 3:
            raise KeyboardInterrupt

    def fit(**keywords):
        return gm.fit(TRACKS, **NETWORK | {"epochs": 150}, threads=1, **keywords)

    checkpoint = tmp_path / "state"
    with monkeypatch.context() as patch:
        patch.setattr(_run.Run, "show", stop_halfway)
        with pytest.raises(KeyboardInterrupt):
            fit(checkpoint=checkpoint)
    for _ in range(100):
        time.sleep(0 if checkpoint.exists() else 0.1)
    gm.fit(TRACKS, checkpoint=checkpoint, **FIXED)
    assert checkpoint.exists()
    assert pickle.dumps(fit(checkpoint=checkpoint)) == pickle.dumps(fit())
    assert not checkpoint.exists()


def test_other_threads_run_during_a_fit(model):
    with ThreadPoolExecutor(2) as pool:
        fits, wakings = [pool.submit(gm.fit, TRACKS, group="pass") for _ in range(2)], 0
        while not all(fit.done() for fit in fits):
            time.sleep(0.001)
            wakings += 1
    assert wakings > 50
    assert [fit.result().report for fit in fits] == [model.report] * 2


def test_a_forked_process_can_work(model, tracks):
    expected = model.predict(tracks)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.predict, [tracks]).get(timeout=120).equals(expected)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("place", "quiet", "is_shown"),
    [("terminal", False, True), ("notebook", False, True), ("log", False, False), ("terminal", True, False)],
)
def test_progress_shows_where_someone_watches(place, quiet, is_shown, model, monkeypatch):
    monkeypatch.setattr(_run, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Terminal() if place == "terminal" else io.StringIO())
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    model.grid(resolution=0.15, quiet=quiet, threads=1)
    assert ("mapping" in sys.stderr.getvalue()) == is_shown


def test_the_command_imports_nothing_heavy():
    script = "import sys, geomatern.__main__; print({'numpy', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
