import resource
from contextlib import contextmanager

import pytest

from softmeans.jobs.engine import Engine
from softmeans.settings import Settings
from softmeans_algorithms.core.threads import thread_count
from tests.jobs import scripted
from tests.servers import stored_names


@pytest.fixture
def open_engine(tmp_path):
    """Engines on one folder. They run only small jobs, and do no upkeep, until started."""
    engines = []

    def open_one(**settings):
        settings = Settings(data_dir=tmp_path, threads=thread_count(), **settings)
        engines.append(Engine(settings, scripted.prepare))
        return engines[-1]

    yield open_one
    for engine in reversed(engines):
        engine.stop()
    scripted.gates.clear()


@pytest.fixture
def engine(open_engine):
    return open_engine()


@pytest.fixture
def stored_files(tmp_path):
    return lambda: stored_names(tmp_path)


@pytest.fixture
def files_limited_to():
    """As near to a full disk as can be had without privileges."""

    @contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
