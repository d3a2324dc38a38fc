"""Looking through a large file's bytes at the speed of memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

BLOCK = 1 << 18


def mapped_blocks(path: Path) -> Iterator[np.ndarray]:
    """Mapped, since copying a file out of the page cache takes longer than looking through it."""
    content = np.asarray(np.memmap(path, np.uint8, "r")) if path.stat().st_size else np.empty(0)
    return (content[first : first + BLOCK] for first in range(0, len(content), BLOCK))


def count_bytes(path: Path, character: str) -> int:
    return sum(int(np.count_nonzero(block == ord(character))) for block in mapped_blocks(path))
