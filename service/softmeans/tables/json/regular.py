"""The fast path for JSON rows that are all laid out like the first."""

import re
from itertools import accumulate
from typing import Any

import numpy as np
import orjson

from softmeans.tables.json.cells import Block, read_block
from softmeans.tables.json.scanning import Body
from softmeans.tables.json.skeleton import Skeleton
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import place_rows
from softmeans_algorithms.core.threads import run_split

# A slice stays in the processor's cache.
_SLICE_BYTES = 1 << 18
_MULTIPLY_ADDS_A_BYTE = 16


def read_blocks(body: Body, start: int, skeleton: Skeleton) -> list[Block]:
    """Read rows from `start` for as long as they are regular."""
    closing, separator = skeleton.closing, skeleton.separator
    edges = [start]
    between_rows = re.compile(re.escape(closing + separator + skeleton.opening))
    while found := between_rows.search(body, edges[-1] + _SLICE_BYTES):
        edges.append(found.start() + len(closing + separator))
    edges.append(len(body))
    blocks: list[Block | None] = [None] * (len(edges) - 1)

    def read(first: int, last: int) -> None:
        for index in range(first, last):
            block = read_block(body, edges[index], edges[index + 1], skeleton.pieces)
            blocks[index] = block
            if block is None or block.end + len(separator) != edges[index + 1]:
                break

    run_split(read, len(blocks), _MULTIPLY_ADDS_A_BYTE * len(body))
    # A slice counts only if the one before it ran right up to it: a later field may look alike.
    joined: list[Block] = []
    for block in blocks:
        if block is None or (joined and joined[-1].end + len(separator) != block.start):
            break
        joined.append(block)
    return joined


def matrix_of(blocks: list[Block], skeleton: Skeleton) -> Floats:
    """For blocks of numbers alone: rows × columns (× points), a view of column-major memory."""
    starts = [0, *accumulate(len(block.numbers) for block in blocks)]
    columns = np.empty((len(skeleton.pieces.are_words), starts[-1]))

    def place(first: int, last: int) -> None:
        for index in range(first, last):
            place_rows(blocks[index].numbers, columns, starts[index])

    run_split(place, len(blocks), columns.nbytes)
    return columns.reshape(*skeleton.shape, -1).transpose(-1, *range(len(skeleton.shape)))


def columns_of(block: Block, skeleton: Skeleton) -> list[Any]:
    """An array for each column of numbers, and a list for each other. May raise JSONDecodeError."""
    words, are_words = orjson.loads(block.words), skeleton.pieces.are_words.tolist()
    count = sum(are_words)
    numbers, lists = iter(block.numbers.T), (words[first::count] for first in range(count))
    return [next(lists if is_word else numbers) for is_word in are_words]
