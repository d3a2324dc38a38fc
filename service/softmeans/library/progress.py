"""One line on standard error that follows a long fit, in a terminal or a notebook."""

import shutil
import sys
import threading
import time
from typing import Self

from softmeans.wording import printable

_QUIET_SECONDS = 0.5
_SECONDS_A_REDRAW = 0.2


class Progress:
    """`wanted=None` shows the line only where someone is watching."""

    def __init__(self, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._shown = watched if wanted is None else wanted
        self._text = "starting"
        self._ended = threading.Event()
        self._drawing = threading.Thread(target=self._draw, name="progress", daemon=True)

    def show(self, stage: str, iteration: int | None = None) -> None:
        self._text = stage if iteration is None else f"{stage}, pass {iteration}"

    def __enter__(self) -> Self:
        if self._shown:
            self._drawing.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._shown:
            self._drawing.join()

    def _draw(self) -> None:
        began, width = time.monotonic(), 0
        while not self._ended.wait(_SECONDS_A_REDRAW if width else _QUIET_SECONDS):
            line = f"{time.monotonic() - began:.0f} s: {printable(self._text)}"
            line = line[: shutil.get_terminal_size().columns - 1].ljust(width)
            width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
