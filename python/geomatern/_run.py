"""How long work runs: its threads, its progress bar, and where networks are trained and resumed."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

# Work that ends sooner shows nothing.
_DELAY_SECONDS = 0.5


class Run:
    """The settings of one call. The library calls `show` from the caller's thread while it works."""

    def __init__(self, threads: int | None = None, quiet: bool = False) -> None:
        self.threads = threads
        self.checkpoint: Path | None = None
        self.workers: Callable[[bytes, list[bytes]], list[bytes]] | None = None
        self._quiet = quiet
        self._start = time.monotonic()
        self._bar: tqdm[Any] | None = None

    def show(self, stage: str, done: int, total: int) -> None:
        if self._quiet or not total or time.monotonic() < self._start + _DELAY_SECONDS:
            return
        if self._bar is None:
            self._bar = tqdm(
                desc=stage,
                total=total,
                leave=False,
                miniters=0,
                bar_format="{desc:<10} {bar} {percentage:3.0f}%  {elapsed}",
                # None hides it from all but a terminal, which a notebook's output does not claim to be.
                disable=False if "ipykernel" in sys.modules else None,
            )
        self._bar.desc, self._bar.total = stage, total
        self._bar.update(done - self._bar.n)

    def elsewhere(self) -> "Run":
        """The same for a task on a worker, where nobody watches."""
        return Run(self.threads, quiet=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


SILENT = Run(quiet=True)
