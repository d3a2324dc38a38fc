"""Mixed-attribute clustering: how well each option finds known groups, as adjusted Rand index.

python -m benchmarks.mixed_quality FOLDER [--kmodes]

FOLDER holds CSV files whose `label` column is the true class.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.in_process import fit_table
from benchmarks.measuring import print_table
from benchmarks.mixed_tables import as_table, category, planted, prototype_matrix

Labelled: TypeAlias = tuple[pl.DataFrame, np.ndarray]
Contender: TypeAlias = Callable[[pl.DataFrame, int], np.ndarray]

MOST_ROWS = 1500
EQUAL = {"feature_weights": "equal"}
PUBLISHED = {"feature_weights": "published"}
SETTINGS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "equal weights": EQUAL,
    "published weights": PUBLISHED,
    "published weights, exponent 8": PUBLISHED | {"weight_exponent": 8},
    "balance 0.5": {"balance": 0.5},
    "learned balance": {"balance": "auto"},
    "modes": {"category_centers": "mode"},
    "attraction 0.25": {"attraction": 0.25},
    "attraction 1": {"attraction": 1},
    "the paper": PUBLISHED
    | {"balance": "auto", "category_centers": "mode", "attraction": 1, "fuzzifier": 2},
}
ATTRACTIONS = ({}, {"attraction": 0.5}, {"attraction": 1}, {"attractors": [1, 3]})


def ours(frame: pl.DataFrame, clusters: int, **options: Any) -> np.ndarray:
    return fit_table("mixed", as_table(frame), clusters=clusters, **options).row_arrays["labels"]


def one_hot_k_means(frame: pl.DataFrame, clusters: int) -> np.ndarray:
    matrix, categorical = prototype_matrix(frame)
    blocks = [
        column[:, None] == np.unique(column) if j in categorical else column[:, None]
        for j, column in enumerate(matrix.T)
    ]
    return np.asarray(
        KMeans(clusters, n_init=10, random_state=0).fit_predict(np.hstack(blocks) * 1.0)
    )


def k_prototypes(frame: pl.DataFrame, clusters: int) -> np.ndarray:
    matrix, categorical = prototype_matrix(frame)
    kind = KModes if len(categorical) == matrix.shape[1] else KPrototypes
    return np.asarray(kind(clusters, random_state=0).fit_predict(matrix, categorical=categorical))


def mean_score(contender: Contender, tables: list[Labelled]) -> float:
    scores = [
        adjusted_rand_score(groups, contender(frame, len(set(groups)))) for frame, groups in tables
    ]
    return float(np.mean(scores))


def read_labelled(path: Path) -> Labelled:
    frame = pl.read_csv(path, infer_schema_length=None)
    rows = np.random.default_rng(0).permutation(len(frame))[:MOST_ROWS]
    frame = frame[np.sort(rows)]
    return frame.drop("label"), frame["label"].to_numpy()


def with_noise(frame: pl.DataFrame, rng: np.random.Generator, shuffled: bool) -> pl.DataFrame:
    """Twice as many columns again: shuffled copies, or normal numbers and random categories."""
    rows, noise = len(frame), []
    for j, column in enumerate(2 * frame.get_columns()):
        if shuffled:
            noise.append(column[rng.permutation(rows)])
        elif j % 2:
            noise.append(pl.Series(rng.normal(size=rows)))
        else:
            noise.append(category(rng.integers(rng.integers(2, 6), size=rows)))
    return frame.with_columns(column.alias(f"noise {j}") for j, column in enumerate(noise))


def noise_ranking(tables: list[Labelled]) -> float:
    """How often a real column outweighs a noise column; a tie is half."""
    shares = []
    for frame, groups in tables:
        weights = fit_table("mixed", as_table(frame), clusters=len(set(groups))).summary[
            "feature_weights"
        ]
        real = [not name.startswith("noise") for name in weights]
        shares.append(roc_auc_score(real, list(weights.values())))
    return float(np.mean(shares))


def weighting(labelled: list[Labelled]) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)

    def narrow() -> Labelled:
        clusters, numbers, categories = rng.integers([2, 1, 1], 6).tolist()
        gap = rng.uniform(0.7, 2.2)
        return planted(rng, 500, clusters, numbers=numbers, categories=categories, gap=gap)

    def compared(name: str, tables: list[Labelled]) -> list[object]:
        return [name, mean_score(ours, tables), mean_score(partial(ours, **EQUAL), tables)]

    for name, tables, draws in (
        ("labelled", labelled, 5),
        ("planted", [narrow() for _ in range(70)], 1),
    ):
        yield [*compared(name, tables), ""]
        for noise in ("random", "shuffled"):
            noisy = [
                (with_noise(f, rng, noise == "shuffled"), groups) for f, groups in tables * draws
            ]
            yield [*compared(f"{name}, {noise} noise", noisy), noise_ranking(noisy)]
    wide = [planted(rng, 600, 4, numbers=0, categories=200, gap=0, evenness=15) for _ in range(10)]
    yield [*compared("200 weak categories", wide), ""]
    groups = np.arange(600) % 3
    lone = [pl.DataFrame({"x": rng.normal(size=600) + 7 * groups}) for _ in range(10)]
    lone = [
        with_noise(with_noise(frame, rng, False).rename(str.upper), rng, False) for frame in lone
    ]
    yield [*compared("one number among 8 of noise", [(frame, groups) for frame in lone]), ""]

    def repeated() -> Labelled:
        frame, groups = planted(rng, 600, 3, numbers=3, categories=2, gap=2.5)
        copies = rng.normal(size=(600, 1)) + 0.1 * rng.normal(size=(600, 8))
        return frame.hstack(pl.DataFrame(copies)), groups

    yield [*compared("noise repeated in 8 columns", [repeated() for _ in range(10)]), ""]


def two_groups(rng: np.random.Generator, first: int, deviations: tuple[float, float]) -> Labelled:
    """1,000 rows in two round groups, 5 apart in four numbers. The first has `first` rows."""
    groups = (np.arange(1000) >= first).astype(int)
    noise = rng.normal(size=(1000, 4)) * np.array(deviations)[groups, None]
    return pl.DataFrame(noise + 2.5 * groups[:, None]), groups


def attraction() -> Iterator[list[object]]:
    """Mean ARI, and in brackets the rows given to the first group."""
    rng = np.random.default_rng(0)
    alike, unlike = (1, 1), (2, 0.5)
    for first, deviations in (
        (500, alike),
        (900, alike),
        (100, unlike),
        (500, unlike),
        (900, unlike),
    ):
        tables, cells = [two_groups(rng, first, deviations) for _ in range(10)], []
        for options in ATTRACTIONS:
            found = [ours(frame, 2, **options) for frame, _ in tables]
            score = np.mean([adjusted_rand_score(tables[0][1], labels) for labels in found])
            cells.append(f"{score:.2f} ({np.mean([(labels == 0).sum() for labels in found]):.0f})")
        yield [f"{first}, {1000 - first}", "{}, {}".format(*deviations), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kmodes", action="store_true", help="also run k-prototypes: minutes")
    arguments = parser.parse_args()
    labelled = [read_labelled(path) for path in sorted(arguments.folder.glob("*.csv"))]
    contenders: dict[str, Contender] = {
        name: partial(ours, **options) for name, options in SETTINGS.items()
    }
    contenders["one-hot k-means"] = one_hot_k_means
    if arguments.kmodes:
        contenders["kmodes' k-prototypes"] = k_prototypes
    print_table(
        [f"{len(labelled)} labelled tables", "mean ARI"],
        ([name, mean_score(contender, labelled)] for name, contender in contenders.items()),
    )
    print_table(["tables", "default", "equal", "real above noise"], weighting(labelled))
    print_table(["sizes", "deviations", "none", "0.5", "1", "fixed 1 : 3"], attraction())


if __name__ == "__main__":
    main()
