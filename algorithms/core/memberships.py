"""From a tile's squared distances to its memberships."""

import numpy as np

from algorithms.core.arrays import Floats
from algorithms.core.compiled import inlined
from algorithms.core.lanes import LANES, Lanes, fill, if_less, load, square_root, store
from algorithms.core.powers import power
from algorithms.core.tiles import Tile

HARD = 1.0
"""The fuzzifier at which a row belongs to its nearest center alone: k-means."""

# Lines of the tally, whose sums over all rows are these quantities.
OBJECTIVE, SQUARED_MEMBERSHIPS, ROW_WEIGHT = range(3)
TALLY_LINES = 3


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
    shares: Floats,
    tally: Floats,
) -> None:
    """Fill `shares` with the memberships u, or with the pulls on the centers, w·u^m.

    With r = nearest / D, which lies in [0, 1] whatever m is, and t = r^(1/(m−1)): u = t / Σt and
    u^m = t·r / (Σt)^m, so one power for each distance serves both.
    """
    exponent = 1 / (fuzzifier - 1)
    for i in range(0, tile.padded, LANES):
        nearest = least_distance(distances, i)
        total, squares = fill(0.0), fill(0.0)
        for k in range(len(distances)):
            if fuzzifier == HARD:
                affinity = ratio = if_less(nearest, load(distances, k, i), 0.0, 1.0)
            else:
                ratio = nearest / load(distances, k, i)
                ratio = if_less(ratio, 1.0, ratio, 1.0)  # Also turns the 0/0 on a center into 1.
                affinity = ratio if fuzzifier == 2 else power(ratio, exponent)
            total += affinity
            squares += affinity * affinity
            store(shares, k, i, affinity * ratio if as_pulls else affinity)
        weight, inverse = load(tile.weights, 0, i), 1.0 / total
        if fuzzifier == 1.5:  # The automatic fuzzifier's commonest choice.
            pull = weight * inverse * square_root(inverse)
        else:
            pull = weight * power(inverse, fuzzifier)
        scale = pull if as_pulls else inverse
        for k in range(len(distances)):
            store(shares, k, i, load(shares, k, i) * scale)
        add_to(tally, OBJECTIVE, nearest * total * pull)
        add_to(tally, SQUARED_MEMBERSHIPS, weight * squares * inverse * inverse)
        add_to(tally, ROW_WEIGHT, weight)


@inlined
def add_to(tally: Floats, line: int, amount: Lanes) -> None:
    store(tally, line, 0, load(tally, line, 0) + amount)
