"""The measures behind the choice of a count, written the slow and obvious way."""

import numpy as np


def dip(values, low, high):
    """The most that a window's count falls below the lower of the peaks on its two sides."""
    counts, depths = np.histogram(values, 64, (low, high))[0], []
    for window in (2, 3, 5, 8, 12, 16):
        roots = np.sqrt(np.convolve(counts, np.ones(window), "valid") + 3 / 8)
        for at in range(window, len(roots) - window):
            peaks = roots[: at - window + 1].max(), roots[at + window :].max()
            depths.append(np.sqrt(2) * (min(peaks) - roots[at]))
    return max(depths)


def fisher_positions(first, second):
    rows, group = np.vstack([first, second]), np.repeat([0, 1], [len(first), len(second)])
    positions = np.empty(len(rows))
    for half in range(2):
        learn = np.arange(len(rows)) % 2 == half
        means = np.array([rows[learn & (group == each)].mean(axis=0) for each in range(2)])
        gaps = rows[learn] - means[group[learn]]
        scatter = gaps.T @ gaps + np.eye(rows.shape[1]) * (gaps**2).sum() / len(gaps)
        line = np.linalg.solve(scatter, means[1] - means[0])
        positions[~learn] = (rows[~learn] - means[0]) @ line / ((means[1] - means[0]) @ line)
    return positions


def cohesion(rows, labels):
    nearest = np.linalg.norm(rows[:, None] - rows, axis=2).argsort(axis=1)[:, 1:11]
    stay = np.mean(
        [labels[other] == labels[row] for row in range(len(rows)) for other in nearest[row]]
    )
    return stay**5 - np.mean(labels[:, None] == labels)
