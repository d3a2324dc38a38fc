"""From a tile's squared distances to its memberships."""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined
from softmeans_algorithms.core.lanes import LANES, Lanes, fill, if_less, load, square_root, store
from softmeans_algorithms.core.powers import power
from softmeans_algorithms.core.tiles import Tile

HARD = 1.0
"""The fuzzifier at which a row belongs to its nearest center alone: k-means."""

# Lines of the tally, whose sums over all rows are these quantities.
OBJECTIVE, SQUARED_MEMBERSHIPS, ROW_WEIGHT = range(3)
TALLY_LINES = 3
# Lines of working space: each row's least distance, and its sums of t and of t².
_NEAREST, _TOTAL, _SQUARES = range(3)
WORK_LINES = 3


@inlined
def least_distance(distances: Floats, i: int) -> Lanes:
    nearest = fill(np.inf)
    for k in range(len(distances)):
        distance = load(distances, k, i)
        nearest = if_less(distance, nearest, distance, nearest)
    return nearest


@inlined
def share_out(
    distances: Floats,
    tile: Tile,
    fuzzifier: float,
    as_pulls: bool,
    work: Floats,
    shares: Floats,
    tally: Floats,
) -> None:
    """Fill `shares` with the memberships u, or with the pulls on the centers, w·u^m.

    With r = nearest / D, which lies in [0, 1] whatever m is, and t = r^(1/(m−1)): u = t / Σt and
    u^m = t·r / (Σt)^m, so one power for each distance serves both.

    Running sums stay in `work`, since a power needs all the registers.
    """
    for i in range(0, tile.padded, LANES):
        store(work, _NEAREST, i, least_distance(distances, i))
        store(work, _TOTAL, i, fill(0.0))
        store(work, _SQUARES, i, fill(0.0))
    exponent = 1 / (fuzzifier - 1)
    for k in range(len(distances)):
        for i in range(0, tile.padded, LANES):
            nearest, distance = load(work, _NEAREST, i), load(distances, k, i)
            if fuzzifier == HARD:
                affinity = ratio = if_less(nearest, distance, 0.0, 1.0)
            else:
                ratio = nearest / distance
                ratio = if_less(ratio, 1.0, ratio, 1.0)  # Also turns the 0/0 on a center into 1.
                affinity = ratio if fuzzifier == 2 else power(ratio, exponent)
            store(work, _TOTAL, i, load(work, _TOTAL, i) + affinity)
            store(work, _SQUARES, i, load(work, _SQUARES, i) + affinity * affinity)
            store(shares, k, i, affinity * ratio if as_pulls else affinity)
    for i in range(0, tile.padded, LANES):
        weight, inverse = load(tile.weights, 0, i), 1.0 / load(work, _TOTAL, i)
        if fuzzifier == 1.5:  # The automatic fuzzifier's commonest choice.
            pull = weight * inverse * square_root(inverse)
        else:
            pull = weight * power(inverse, fuzzifier)
        scale = pull if as_pulls else inverse
        for k in range(len(distances)):
            store(shares, k, i, load(shares, k, i) * scale)
        add_to(tally, OBJECTIVE, load(work, _NEAREST, i) * load(work, _TOTAL, i) * pull)
        add_to(tally, SQUARED_MEMBERSHIPS, weight * load(work, _SQUARES, i) * inverse * inverse)
        add_to(tally, ROW_WEIGHT, weight)


@inlined
def add_to(tally: Floats, line: int, amount: Lanes) -> None:
    store(tally, line, 0, load(tally, line, 0) + amount)
