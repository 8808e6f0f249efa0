#!/usr/bin/env python3
"""Fit millions of simulated rows and a tenth as many, and score the larger fit's map against the truth.

Needs GNU time.
"""

import subprocess
from pathlib import Path

import numpy as np
import xarray as xr

from harness import Geomatern, argument_parser, print_heading, print_row, score, scratch


def measure_fit(geomatern: Geomatern, rows: int, folder: Path) -> float:
    """Simulate and fit some rows, print the cost of the fit, and return its seconds."""
    geomatern.run("simulate", "--rows", rows, "-o", "tracks.nc", "--truth", "truth.nc", cwd=folder)
    fit = geomatern.line("fit", "tracks.nc", "--group", "pass", "-o", "model.gm")
    # A child of this interpreter would inherit its peak memory.
    subprocess.run(["time", "--format=%e %M", "--output=cost.txt", *fit], cwd=folder, check=True)
    seconds, kibibytes = map(float, (folder / "cost.txt").read_text().split())
    print_row(f"{rows:,}", f"{seconds:.2f}", f"{kibibytes * 1024 / 1e6:.0f}")
    return seconds


def score_map(geomatern: Geomatern, folder: Path) -> None:
    """Map the last fit, and print its scores, weighted by area, over the cells at sea."""
    seconds = geomatern.run("predict", "model.gm", "--like", "truth.nc", "-o", "map.nc", cwd=folder)
    both = xr.merge(
        [xr.load_dataset(folder / name) for name in ("truth.nc", "map.nc")], join="exact", compat="equals"
    )
    cells = both.to_dataframe().reset_index().dropna(subset="ssh")
    area = np.cos(np.radians(cells.lat))
    spread = np.sqrt(np.cov(cells.ssh, aweights=area))
    scores = score(cells.ssh, cells.ssh_mean, cells.ssh_sd, area)
    print_heading("cells", "seconds", "sd of the truth (m)", "RMSE (m)", "CRPS (m)", "coverage of ssh_sd")
    print_row(f"{len(cells):,}", f"{seconds:.2f}", f"{spread:#.4g}", *scores.cells())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", type=int, default=8_094_569)
    arguments = parser.parse_args()
    print(arguments.geomatern.setting(), end="\n\n")
    print_heading("rows", "seconds to fit", "peak memory (MB)")
    with scratch() as folder:
        small, large = (measure_fit(arguments.geomatern, arguments.rows // n, folder) for n in (10, 1))
        print(f"\nTen times the rows take {large / small:.1f} times as long.\n")
        score_map(arguments.geomatern, folder)


if __name__ == "__main__":
    main()
