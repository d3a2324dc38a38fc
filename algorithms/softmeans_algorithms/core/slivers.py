"""Says how few rows are too few for a cluster."""

from typing import NamedTuple, Self

USUAL_SHARE = 0.005
SLIVERS_A_CLUSTER = 5  # A cluster with a fifth of the average one's rows is no sliver.


class LeastShare(NamedTuple):
    """Of all the rows."""

    share: float = USUAL_SHARE
    is_strict: bool = False  # Whether it holds however many clusters there are.

    @classmethod
    def by_default(cls, rows: int) -> Self:
        """The usual share, and six rows in any table of sixty or more."""
        return cls(max(USUAL_SHARE, min(6, rows // 10) / rows))

    def among(self, clusters: int) -> float:
        return self.share if self.is_strict else min(self.share, 1 / SLIVERS_A_CLUSTER / clusters)
