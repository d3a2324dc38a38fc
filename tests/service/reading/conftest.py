import pytest

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.reading import read_file


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as an uploaded file."""

    def read(content, name="table.csv", limits=None, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, name, ReadOptions(**options), Limits(**limits or {}))

    return read
