"""`softmeans cluster`, with and without a server, and `softmeans predict`."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from softmeans.cli import app
from tests.servers import KEYS, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
CUSTOMERS, IRIS = EXAMPLES / "customers.csv", EXAMPLES / "iris.csv"
COMMAND = [sys.executable, "-m", "softmeans.cli", "cluster"]


def invoke(*arguments, **settings):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **settings)


cluster, predict = partial(invoke, "cluster"), partial(invoke, "predict")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES.parent))


@pytest.fixture(params=["here", "on a server"])
def where(request):
    return [] if request.param == "here" else ["--url", request.getfixturevalue("server").url]


def has_closed(screen):
    try:
        return not os.read(screen, 4096)
    except OSError:
        return True


def files():
    return sorted(path.name for path in Path().iterdir())


def test_a_file_alone_gets_a_summary_and_leaves_nothing_behind(where):
    run = cluster(CUSTOMERS, *where)
    assert run.exit_code == 0, run.stderr
    assert re.match(r"\d clusters \(the best of 2 to ", run.stdout)
    assert "income" in run.stdout
    assert "customer_id" in run.stderr
    assert files() == []


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow", "npy", "json"])
def test_the_files_are_the_same_here_and_from_a_server(server, suffix):
    for name, where in {"here": [], "there": ["--url", server.url]}.items():
        run = cluster(CUSTOMERS, "-c", 4, "-o", f"{name}.{suffix}", "--model", name, "-q", *where)
        assert (run.exit_code, run.stdout) == (0, ""), run.stderr
    assert Path(f"here.{suffix}").read_bytes() == Path(f"there.{suffix}").read_bytes()
    assert json.loads(Path("here").read_text()) == json.loads(Path("there").read_text())
    rows = {"npy": np.load, "arrow": pl.read_ipc}.get(suffix) or getattr(pl, f"read_{suffix}")
    assert len(rows(f"here.{suffix}")) == 600


def test_options_reach_the_reader_and_the_fit(where):
    Path("options.json").write_text('{"max_iterations": 99, "seed": 1}')
    Path("in.txt").write_text("Sizes\n1.000:a:2\n1.100:b:1\n9.000:c:8\n9.100:d:9\n")
    reading = ["--separator", ":", "--skip-rows", 1, "--no-header", "--decimal", ","]
    fitting = ["--features", "x0,x2", "-c", "2-2", "--seed", 5, "--options", "@options.json"]
    run = cluster("in.txt", *reading, *fitting, "--json", "--report", "r.html", *where)
    result = json.loads(run.stdout)["result"]
    assert result["labels"] == [0, 0, 1, 1]
    assert result["centers"][1][0] == pytest.approx(9050, abs=5)
    assert (result["parameters"]["max_iterations"], result["parameters"]["seed"]) == (99, 5)
    assert "<html" in Path("r.html").read_text()


def test_it_works_in_a_pipeline(where):
    run = cluster("-", "-c", 3, "-o", "-", "--join", *where, input=IRIS.read_bytes())
    frame = pl.read_csv(run.stdout_bytes)
    assert frame["species"].equals(pl.read_csv(IRIS)["species"])
    assert "3 clusters" in run.stderr


def test_users_text_is_neither_markup_nor_control_codes(where):
    rows = [(n % 2 * 9 + n / 99, f"\x1b]0;{'ab'[n % 2]}\x07") for n in range(30)]
    pl.DataFrame(rows, ["[/red]:smile:", "\x1b[2Jkind"], orient="row").write_parquet("in.parquet")
    run = cluster("in.parquet", "-c", 2, *where)
    refusal = cluster("in.parquet", "--features", "nothing", *where)
    for text in (run.stdout, refusal.stderr):
        assert "[/red]:smile:" in text
        assert "\\x1b[2Jkind" in text
        assert "\x1b" not in text


def test_refused_input_exits_with_1_and_names_the_flag(where):
    Path("in.csv").write_text("day,x\n01/02/2024,1\n03/04/2024,5\n")
    Path("out.csv").write_text("earlier")
    run = cluster("in.csv", "-o", "out.csv", *where)
    assert run.exit_code == 1
    assert "Set --date-order to" in run.stderr
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    "arguments",
    [
        ["absent.csv"],
        ["in.csv", "-c", "few"],
        ["in.csv", "--options", "[1]"],
        ["in.csv", "-o", "in.csv"],
        ["in.csv", "-o", "out.docx"],
        ["in.csv", "-o", "absent/out.csv"],
        ["in.csv", "-o", "out.npy", "--join"],
        ["in.csv", "-o", "-", "--json"],
        ["in.csv", "--threshold", "0.5"],
    ],
    ids=" ".join,
)
def test_a_mistaken_command_exits_with_2(arguments):
    Path("in.csv").write_bytes(IRIS.read_bytes())
    assert cluster(*arguments).exit_code == 2
    assert (files(), Path("in.csv").read_bytes()) == (["in.csv"], IRIS.read_bytes())


def test_an_absent_server_exits_with_3():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = cluster(IRIS, "--url", f"127.0.0.1:{unused.getsockname()[1]}")
    assert run.exit_code == 3
    assert "No answer from the server" in run.stderr


def test_a_server_may_want_a_key(keyed):
    url = keyed.url
    refused = cluster(IRIS, "--url", url)
    assert (refused.exit_code, "SOFTMEANS_API_KEY" in refused.stderr) == (3, True)
    key = {"SOFTMEANS_API_KEY": KEYS[0]}
    assert cluster(IRIS, "--url", url, "-c", 3, env=key).exit_code == 0


def test_a_terminal_shows_progress_and_ctrl_c_stops_the_fit(where, request):
    np.save("in.npy", np.random.default_rng(0).normal(size=(100_000, 8)))
    endless = ["-c", "30", "--options", '{"tolerance": 0, "max_iterations": 100000}']
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "in.npy", "-o", "out.csv", *endless, *where],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(terminal)
        try:
            eventually(lambda: b", pass " in os.read(screen, 4096), seconds=600)
            process.send_signal(signal.SIGINT)
            eventually(lambda: has_closed(screen))  # Unread, it would fill and block the process.
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(screen)
    assert files() == ["in.npy"]
    if where:
        newest = request.getfixturevalue("client").get("/v1/jobs").json()["items"][0]
        assert newest["status"] == "cancelled"


def test_predict_scores_a_file_as_the_fit_scored_its_own():
    cluster(CUSTOMERS, "-c", 4, "--model", "m.json", "-o", "fit.csv", "--join", "--details")
    printed = predict("m.json", "-", "--join", "--details", input=CUSTOMERS.read_bytes())
    assert (printed.exit_code, printed.stdout_bytes) == (0, Path("fit.csv").read_bytes())

    pl.read_csv(CUSTOMERS).with_columns(pl.col("income") / 100).write_parquet("new.parquet")
    moved = predict("m.json", "new.parquet", "-o", "scores.parquet")
    assert (moved.exit_code, len(pl.read_parquet("scores.parquet"))) == (0, 600)
    assert "income" in moved.stderr

    assert predict("m.json", IRIS).exit_code == predict(IRIS, IRIS).exit_code == 1
    assert predict("m.json", CUSTOMERS, "-o", "m.json").exit_code == 2
