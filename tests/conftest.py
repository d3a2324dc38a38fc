"""Fixtures that give tests real servers, and a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from softmeans.operations.warm_up import warm_rare_passes, warm_up
from tests.servers import KEYS, Process, Server

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Compile the kernels once, before the workers and their servers all start to."""
    if not hasattr(session.config, "workerinput"):
        warm_up()
        warm_rare_passes()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, shared by every test that can share it.

    After a 500, the cause is in `server.stderr`.
    """
    with Server(tmp_path_factory.mktemp("server"), log_level="debug") as shared:
        yield shared


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A shared server that takes KEYS. Its client sends the first."""
    with Server(tmp_path_factory.mktemp("keyed"), api_keys=", ".join(KEYS)) as shared:
        yield shared


@pytest.fixture
def processes():
    """Whatever a test adds to this list is killed when the test ends."""
    started = []
    yield started
    for process in started:
        process.kill()


@pytest.fixture
def start_server(tmp_path, processes):
    """Start another server: `start_server(api_keys="a,b")`, or `(data_dir=first.data_dir)`."""

    def start(ready=True, **settings):
        processes.append(Server(tmp_path / f"server-{len(processes)}", **settings))
        return processes[-1].connect(ready)

    return start


@pytest.fixture
def start_worker(tmp_path, processes):
    def start(**settings):
        processes.append(Process(tmp_path / f"worker-{len(processes)}", "worker", **settings))
        processes[-1].wait_for_log("ready")
        return processes[-1]

    return start


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _BROWSERS)), None)
    if path is None:
        pytest.skip("no browser: install Chromium, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
