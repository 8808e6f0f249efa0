#!/usr/bin/env python3
"""Time the same calls from Python and from Rust, in turns, and give the best time of each."""

import subprocess
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import geomatern as gm
from harness import argument_parser, print_heading, print_row, scratch

ONE_POINT_CALLS = 10_000


def calls(tracks: pd.DataFrame) -> dict[str, Callable[[], object]]:
    """Give the calls of crates/geomatern/examples/stopwatch.rs."""

    def sites(count: int) -> tuple[NDArray[np.float64], pd.Series]:
        rows = tracks[:: len(tracks) // count][:count]
        return gm.Sphere.points(rows.lon, rows.lat), rows.ssh

    model, points = gm.fit(tracks, group="pass"), tracks[::10]
    (few, values), some, many, one = sites(2000), sites(6000)[0], sites(20_000)[0], sites(1)[0]
    kernel = gm.Matern(gm.Sphere(), lengthscale=0.3)
    fitted, small = (gm.GaussianProcess(kernel, engine="exact").fit(*sites(count)) for count in (2000, 100))

    def one_point() -> None:
        for _ in range(ONE_POINT_CALLS):
            small.predict(one, return_std=True)

    return {
        "fit": lambda: gm.fit(tracks, group="pass"),
        "predict": lambda: model.predict(points),
        "grid": lambda: model.grid(resolution=0.5),
        "kernel": lambda: kernel(some),
        "exact fit": lambda: gm.GaussianProcess(kernel, engine="exact").fit(few, values),
        "exact predict": lambda: fitted.predict(many, return_std=True),
        "one point": one_point,
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    stopwatch = arguments.geomatern.program.parent / "examples/stopwatch"
    print(f"{arguments.geomatern.setting()}\n")
    print_heading("call", "Rust, seconds", "Python, seconds", "Python adds")
    with scratch() as folder:
        arguments.geomatern.run("simulate", "--rows", 1_000_000, "-o", "tracks.nc", cwd=folder)
        tracks = xr.load_dataset(folder / "tracks.nc").to_dataframe().reset_index(drop=True)
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [stopwatch, "tracks.nc"], cwd=folder, stdin=pipe, stdout=pipe, text=True
        ) as rust:
            assert rust.stdin and rust.stdout
            for name, call in calls(tracks).items():
                times = []
                for _ in range(arguments.repeats):
                    print(name, file=rust.stdin, flush=True)
                    native, start = float(rust.stdout.readline()), time.perf_counter()
                    call()
                    times.append((native, time.perf_counter() - start))
                native, python = np.min(times, axis=0)
                each = f"{(python - native) / ONE_POINT_CALLS * 1e6:.1f} µs a call"
                added = each if name == "one point" else f"{python / native - 1:+.1%}"
                print_row(name, f"{native:.3f}", f"{python:.3f}", added)


if __name__ == "__main__":
    main()
