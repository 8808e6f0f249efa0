"""Paths, the command, and comparisons."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
TRACKS = ROOT / "examples/tracks.csv"
COMMAND = Path(sysconfig.get_path("scripts"), "geomatern")
COLUMNS = ["ssh_mean", "ssh_sd", "ssh_sd_obs"]
# With these given, a fit takes no time.
FIXED = {"lengthscale": "200km", "time_scale": "10d", "sd": 0.1, "noise_sd": 0.03, "nu": 1.5}
NETWORK = {
    "engine": "drf",
    "features": 64,
    "width": 16,
    "members": 3,
    "epochs": 10,
    "trials": 0,
    "quiet": True,
}


def command(*arguments):
    """Run the installed command, and give its standard output."""
    return subprocess.run(
        [COMMAND, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def unit_vectors(random, count, dim=2):
    points = random.normal(size=(count, dim + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(np.asarray(values)))))
