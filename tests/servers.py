"""Real `softmeans` processes for tests, each with its output in a file."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx

# The first start compiles every kernel.
PATIENCE = 900

KEYS = ("alice-4f9c2e71b0", "bob-77d1a3c5e8")


def eventually(check, seconds=60):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def stored_names(data_dir):
    """Of the files of jobs and datasets, whether in the folder or in SQLite."""
    with closing(sqlite3.connect(data_dir / "jobs.sqlite", timeout=30)) as database:
        small = {name for (name,) in database.execute("SELECT name FROM small_files")}
    return small | {path.name for path in (data_dir / "files").iterdir()} - {"installation"}


class Process:
    """A command of ours. Keywords are settings: `workers=0` sets SOFTMEANS_WORKERS."""

    def __init__(self, folder: Path, *arguments, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        settings = {"data_dir": folder / "data"} | settings
        self.data_dir = Path(settings["data_dir"])
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SOFTMEANS_")}
        own = {f"SOFTMEANS_{name.upper()}": str(value) for name, value in settings.items()}
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "softmeans.cli", *arguments],
                env=inherited | own,
                cwd=Path(__file__).parents[1],
                stdout=stdout,
                stderr=stderr,
            )

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    def logs(self):
        lines = []
        for line in self.stderr.splitlines():
            with suppress(ValueError):
                lines.append(json.loads(line))
        return lines

    def wait_for_log(self, message):
        def found():
            lines = [line for line in self.logs() if line["message"] == message]
            assert lines or self.process.poll() is None, f"the process ended:\n{self.stderr}"
            return lines

        return eventually(found, PATIENCE)[0]

    def stop(self):
        """SIGTERM."""
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        """SIGKILL."""
        self.process.kill()
        self.process.wait()


class Server(Process):
    """`softmeans serve` on a free port. `client` sends the first of its `api_keys`, if any."""

    client = None

    def __init__(self, folder: Path, host="127.0.0.1", port=0, command=("serve",), **settings):
        super().__init__(folder, *command, "--host", host, "--port", str(port), **settings)
        self._key = str(settings.get("api_keys", "")).partition(",")[0]

    def __enter__(self):
        try:
            return self.connect()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()

    def connect(self, ready=True):
        self.port = httpx.URL(self.wait_for_log("listening")["url"]).port
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        if ready:
            self.wait_for_log("ready")
            eventually(lambda: self.client.get("/readyz").is_success)
        return self

    def kill(self):
        super().kill()
        if self.client:
            self.client.close()
