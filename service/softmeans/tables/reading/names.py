"""Making a file's column names usable."""

from collections import Counter
from collections.abc import Sequence

from softmeans.tables.checks import check_names
from softmeans.wording import listed
from softmeans_algorithms.core.results import Notice


def distinct_names(header: Sequence[str]) -> tuple[list[str], list[Notice]]:
    """Name a nameless column after its position, and number the repeats of a name."""
    check_names(header)
    taken = set(header)
    uses: Counter[str] = Counter()
    names = []
    for position, given in enumerate(header):
        name = stem = given or f"x{position}"
        uses[stem] += 1
        if not given or uses[stem] > 1:
            while name in taken:
                uses[stem] = max(uses[stem], 2) + (name != stem)
                name = f"{stem}_{uses[stem]}"
        taken.add(name)
        names.append(name)
    renamed = [name for name, given in zip(names, header, strict=True) if given and name != given]
    if not renamed:
        return names, []
    return names, [Notice("columns_renamed", f"Repeated names became {listed(renamed)}.")]
