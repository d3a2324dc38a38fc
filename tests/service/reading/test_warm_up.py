"""The readers' warm-up leaves a first upload nothing to compile."""

import numba
import pytest

from softmeans.limits import Limits
from softmeans.schemas.upload import NO_OPTIONS
from softmeans.tables import load_file
from softmeans.tables.cells import scanning
from softmeans.tables.readers.json_body import warm_up


@pytest.mark.parametrize("rows", [2, 100])
def test_a_text_file_is_scanned_as_the_warm_up_was(rows, tmp_path, monkeypatch):
    signatures, scan = [], scanning._scan

    def recorded(*arguments):
        signatures.append(tuple(map(numba.typeof, arguments)))
        scan(*arguments)

    monkeypatch.setattr(scanning, "_scan", recorded)
    warm_up()
    warmed = set(signatures)
    signatures.clear()
    path = tmp_path / "rows.csv"
    path.write_text("a,b\n" + "".join(f"{row},{row % 7}\n" for row in range(rows)))
    load_file(path, path.name, NO_OPTIONS, Limits())
    assert signatures
    assert set(signatures) <= warmed
