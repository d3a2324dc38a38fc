import pytest

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables import load_file


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as an uploaded file."""

    def read(content, name="table.csv", limits=None, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_file(path, name, ReadOptions(**options), Limits(**limits or {}))

    return read
