"""The spectra of the graphs worth trying on some nodes."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError

from softmeans_algorithms.core.errors import FitError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.spectral.graph import Recipe, build_graph, recipes_for
from softmeans_algorithms.spectral.neighbors import NeighborIndex
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.spectrum import OutOfTimeError, Spectrum, lowest_eigenpairs

_REMEDY = 'Raise neighbors, lower landmarks, or use the "fcm" algorithm.'


class Survey:
    """Searches for neighbours once, and collects what the user should know of the graphs."""

    def __init__(
        self,
        nodes: Nodes,
        clusters: int,
        neighbors: int | None,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        self.notices: list[Notice] = []
        size, columns = nodes.positions.shape
        self._recipes = recipes_for(size, columns, clusters, neighbors)
        self._masses, self._rng, self._monitor = nodes.masses, rng, monitor
        monitor.report("graph")
        widest = max(recipe.neighbors for recipe in self._recipes)
        index = NeighborIndex(nodes.positions)
        self._found = index.nearest_to_all(nodes.positions, widest + 1, monitor)

    def piece_count(self) -> int:
        """How many separate pieces the first graph, which is the most connected, falls into."""
        graph = build_graph(self._found, self._masses, self._recipes[0])
        return int(connected_components(graph, directed=False, return_labels=False))

    def spectra(self, count: int) -> Iterator[tuple[Recipe, Spectrum]]:
        """Each graph's lowest eigenpairs, for as long as there is time."""
        failures = 0
        for recipe in self._recipes:
            self._monitor.report("graph")
            graph = build_graph(self._found, self._masses, recipe)
            try:
                yield recipe, lowest_eigenpairs(graph, count, self._rng, self._monitor)
            except OutOfTimeError:
                return
            except ArpackError:
                failures += 1
                self._note_failures(failures)
            if self._monitor.out_of_time:
                return

    def _note_failures(self, failures: int) -> None:
        if failures == len(self._recipes):
            message = f"The eigenvectors of the neighbour graph did not converge. {_REMEDY}"
            raise FitError("eigensolver_failed", message)
        message = (
            f"The eigenvectors of {failures} of the graphs tried did not converge; the result "
            f"comes from another. If it is poor: {_REMEDY}"
        )
        self.notices = [Notice("graph_skipped", message)]
