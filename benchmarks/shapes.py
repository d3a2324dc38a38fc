"""Seeded shapes with known groups. A label of -1 marks stray rows, which are not scored."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

Shape: TypeAlias = tuple[np.ndarray, np.ndarray]  # Rows and labels.


def moons(rows: int, rng: Generator, noise: float = 0.07) -> Shape:
    upper, lower = (_polar(1, rng.uniform(0, np.pi, rows // 2)) for _ in range(2))
    return _blurred([upper, [1, 0.5] - lower], noise, rng)


def rings(rows: int, rng: Generator, count: int = 2, noise: float = 0.1) -> Shape:
    angles = rng.uniform(0, 2 * np.pi, (count, rows // count))
    return _blurred([_polar(ring + 1, angles[ring]) for ring in range(count)], noise, rng)


def spirals(rows: int, rng: Generator, count: int = 2, noise: float = 0.25) -> Shape:
    turns = np.sqrt(rng.uniform(2**2, 10**2, (count, rows // count)))
    arms = [_polar(turn, turn + 2 * np.pi * arm / count) for arm, turn in enumerate(turns)]
    return _blurred(arms, noise, rng)


def clouds(
    rows: int, rng: Generator, centers: ArrayLike, spreads: Sequence[float], shares: Sequence[float]
) -> Shape:
    sizes = (rows * np.array(shares) / sum(shares)).astype(int)
    parts = zip(np.array(centers), spreads, sizes, strict=True)
    return _stack([at + spread * rng.normal(size=(size, len(at))) for at, spread, size in parts])


def stripes(rows: int, rng: Generator) -> Shape:
    size = rows // 3
    lines = [np.column_stack([rng.uniform(0, 12, size), np.full(size, k)]) for k in range(3)]
    points, labels = _blurred(lines, 0.13, rng)
    return points @ [[1, 1], [-1, 1]], labels


def with_background(shape: Shape, share: float, rng: Generator) -> Shape:
    rows, _ = shape
    size = int(share * len(rows)), rows.shape[1]
    return _with_unscored(shape, rng.uniform(rows.min(0), rows.max(0), size))


def with_strays(shape: Shape, rng: Generator) -> Shape:
    """Adds three far rows and a far knot of four."""
    rows, _ = shape
    far = rows.mean(0) + 6 * rows.std(0) * _polar(1, rng.uniform(0, 2 * np.pi, 4))
    knot = far[3] + 0.05 * rows.std(0) * rng.normal(size=(4, 2))
    return _with_unscored(shape, np.vstack([far[:3], knot]))


def lifted(shape: Shape, columns: int, rng: Generator) -> Shape:
    """The same shape, turned at random into more columns."""
    rows, labels = shape
    turned = rows @ rng.normal(size=(rows.shape[1], columns))
    return turned + 0.03 * turned.std() * rng.normal(size=turned.shape), labels


def gallery(rng: Generator, scale: int = 1) -> dict[str, Shape]:
    n = 1000 * scale
    triangle = [[0, 0], [7, 0], [3, 6]]
    return {
        "moons": moons(n, rng),
        "noisy moons": moons(n, rng, 0.12),
        "sparse moons": moons(n // 5, rng, 0.08),
        "three rings": rings(n, rng, 3),
        "noisy rings": rings(n, rng, 2, 0.16),
        "two spirals": spirals(n, rng),
        "noisy spirals": spirals(2 * n, rng, 2, 0.45),
        "three spirals": spirals(2 * n, rng, 3, 0.25),
        "stripes": stripes(n, rng),
        "uneven densities": clouds(n, rng, [[0, 0], [5, 0], [5, 2]], [1.3, 0.2, 0.3], [1, 1, 1]),
        "uneven sizes": clouds(n, rng, triangle, [1.2, 0.7, 0.7], [20, 2, 1]),
        "touching blobs": clouds(n, rng, triangle, [1.6] * 3, [1, 1, 1]),
        "moons on noise": with_background(moons(n, rng, 0.06), 0.15, rng),
        "rings on noise": with_background(rings(n, rng, 2, 0.07), 0.15, rng),
        "spirals on noise": with_background(spirals(2 * n, rng, 2, 0.2), 0.08, rng),
        "blobs with strays": with_strays(clouds(n, rng, triangle, [1.3] * 3, [1, 1, 1]), rng),
        "moons with strays": with_strays(moons(n, rng, 0.09), rng),
        "rings in 20 columns": lifted(rings(n, rng), 20, rng),
    }


def _polar(radius: ArrayLike, angle: np.ndarray) -> np.ndarray:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _stack(groups: list[np.ndarray]) -> Shape:
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(each) for each in groups])


def _blurred(groups: list[np.ndarray], noise: float, rng: Generator) -> Shape:
    rows, labels = _stack(groups)
    return rows + noise * rng.normal(size=rows.shape), labels


def _with_unscored(shape: Shape, extra: np.ndarray) -> Shape:
    rows, labels = shape
    return np.vstack([rows, extra]), np.append(labels, np.full(len(extra), -1))
