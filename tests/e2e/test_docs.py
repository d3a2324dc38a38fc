"""Every `bash` and `python` block in the manual runs, in page order, against a real server.

A page's blocks share a folder, the shell's variables and one Python namespace. A `text` block is
all that the block before it prints, with `…` for whatever is left out. An HTTP error fails the page
unless its status is named in the block or in the text that follows it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.servers import PATIENCE

ROOT = Path(__file__).parents[2]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"""(?:\]\(|src=")(?!\w+:)([^)"#\s]*)#?([^)"\s]*)""")
_HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
_SHELL = r"""
set -eu -o allexport
curl() { command curl --silent --show-error --write-out '%{stderr}<status %{http_code}>' "$@"; }
trap 'env -0 > "$VARIABLES"' EXIT
"""


class Block(NamedTuple):
    language: str
    code: str
    line: int
    context: str  # The block, and what follows it up to the next one that runs.

    @property
    def quoted(self):
        return [text for language, text in _BLOCK.findall(self.context) if language == "text"]


def blocks_of(page):
    text = page.read_text()
    found = [each for each in _BLOCK.finditer(text) if each[1] in ("bash", "python")]
    ends = [each.start() for each in found[1:]] + [len(text)]
    return [
        Block(each[1], each[2], text.count("\n", 0, each.start(2)), text[each.start() : end])
        for each, end in zip(found, ends, strict=False)
    ]


def run_in_shell(code, block, variables, saved):
    """What it printed, and the variables that it left."""
    done = subprocess.run(
        ["bash", "-c", _SHELL + code],
        env=variables | {"VARIABLES": str(saved)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=PATIENCE,
    )
    told = f"line {block.line}:\n{code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    assert done.returncode == 0, told
    for status in re.findall(r"<status (\d+)>", done.stderr):
        assert 200 <= int(status) < 400 or re.search(rf"\b{status}\b", block.context), told
    pairs = (each.partition("=") for each in saved.read_text().split("\0") if each)
    return done.stdout, {name: value for name, _, value in pairs}


def is_quoted_truly(quoted, printed):
    parts = (re.escape(" ".join(part.split())) for part in quoted.split("…"))
    return re.fullmatch(".*".join(parts), " ".join(printed.split())) is not None


def prose_of(page):
    return _BLOCK.sub("", page.read_text())


def links_of(page):
    return [
        ((page.parent / path).resolve() if path else page, anchor)
        for path, anchor in _LINK.findall(prose_of(page))
    ]


def anchors_of(page):
    headings = _HEADING.findall(prose_of(page))
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.skipif(
    not all(map(shutil.which, ("bash", "curl", "jq"))), reason="the examples need bash, curl and jq"
)
@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=name_of)
def test_a_pages_examples_run_and_print_what_it_says(page, server, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "page/examples")
    monkeypatch.chdir(tmp_path / "page")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    variables, namespace = dict(os.environ), {"__name__": "__main__"}
    for block in blocks_of(page):
        code = block.code.replace("localhost:8000", f"127.0.0.1:{server.port}")
        if block.language == "bash":
            printed, variables = run_in_shell(code, block, variables, tmp_path / "variables")
        else:
            exec(compile("\n" * block.line + code, page, "exec"), namespace)
            printed = capsys.readouterr().out
        for quoted in block.quoted:
            assert is_quoted_truly(quoted, printed), f"line {block.line} prints:\n{printed[:3000]}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_to_files_and_headings(page):
    broken = [
        (target, anchor)
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {target for target, _ in links_of(readme)} == {readme}
