"""The other fuzzy c-means packages, behind one signature. Left alone, each keeps its defaults."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class PeerFit(NamedTuple):
    centers: np.ndarray
    memberships: np.ndarray
    passes: int | None  # None where the package does not say.


def fuzzy_c_means(rows: np.ndarray, clusters: int, passes: int | None = None) -> PeerFit:
    from fcmeans import FCM

    exactly = {"max_iter": passes, "error": 1e-9} if passes else {}
    model = FCM(n_clusters=clusters, random_state=0, **exactly)
    model.fit(rows)
    return PeerFit(model.centers, model.u, passes)


def tribble(rows: np.ndarray, clusters: int, passes: int | None = None) -> PeerFit:
    from tribbleclustering import FuzzyCMeans

    exactly = {"max_iter": passes} if passes else {}
    model = FuzzyCMeans(clusters, random_state=0, **exactly).fit(rows)
    return PeerFit(model.cluster_centers_, model.membership_matrix_, model.n_iter_)


def scikit_fuzzy(rows: np.ndarray, clusters: int, passes: int | None = None) -> PeerFit:
    from skfuzzy.cluster import cmeans

    # It has no defaults; these are the values in its documentation's example.
    error, most = (0.0, passes) if passes else (0.005, 1000)
    centers, memberships, *_, made, _ = cmeans(rows.T, clusters, 2, error, most, seed=0)
    return PeerFit(centers, memberships.T, made)


FUZZY_PEERS: dict[str, Callable[..., PeerFit]] = {
    "fuzzy-c-means": fuzzy_c_means,
    "tribble-clustering": tribble,
    "scikit-fuzzy": scikit_fuzzy,
}
