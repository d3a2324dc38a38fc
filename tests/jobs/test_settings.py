"""Settings, and the defaults that follow a container's limits."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from pydantic import ValidationError

from softmeans.capacity import usable_cores, usable_memory
from softmeans.settings import Settings

VERSION_2 = "0::/pod/app"
VERSION_1 = "4:memory:/pod\n3:cpu,cpuacct:/pod"


def control_groups(folder, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return folder, folder / "membership"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (VERSION_2, {"pod/app/cpu.max": "150000 100000"}),
        (VERSION_2, {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "20000 100000"}),
        (
            VERSION_1,
            {"cpu,cpuacct/cpu.cfs_quota_us": "500", "cpu,cpuacct/cpu.cfs_period_us": "500"},
        ),
    ],
)
def test_a_cpu_quota_bounds_the_threads(tmp_path, membership, files):
    assert usable_cores(*control_groups(tmp_path, membership, files)) == 1


@pytest.mark.parametrize(
    ("membership", "name"),
    [(VERSION_2, "pod/memory.max"), (VERSION_1, "memory/pod/memory.limit_in_bytes")],
)
def test_a_memory_limit_is_found(tmp_path, membership, name):
    assert usable_memory(*control_groups(tmp_path, membership, {name: "5000000"})) == 5_000_000


def test_no_limit_means_the_machine(tmp_path):
    unlimited = control_groups(tmp_path, VERSION_2, {"cpu.max": "max 100000", "memory.max": "max"})
    none = (tmp_path, tmp_path / "absent")
    assert usable_cores(*unlimited) == usable_cores(*none)
    assert usable_memory(*unlimited) == usable_memory(*none)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("retention", "7d", timedelta(days=7)),
        ("retention", "90", timedelta(seconds=90)),
        ("retention", "PT2H", timedelta(hours=2)),
        ("retention", "", None),
        ("api_keys", "a, b,", ("a", "b")),
        ("named_keys", '{"a": [" k ", "l"]}', {"a": ("k", "l")}),
        ("root_path", "/", ""),
        ("root_path", "api/v/", "/api/v"),
        ("max_body_size", "2MiB", 2 << 20),
    ],
)
def test_values_are_read_as_people_write_them(monkeypatch, name, text, value):
    monkeypatch.setenv(f"SOFTMEANS_{name.upper()}", text)
    assert getattr(Settings(), name) == value


@pytest.mark.parametrize(
    "wrong",
    [
        {"retention": "0"},
        {"database_url": "mysql://u:secret@db/x"},
        {"storage_url": "x"},
        {"root_path": "https://example.org/api"},
        {"named_keys": "a: secret"},
        {"named_keys": {"a": "secret"}},
        {"named_keys": {"a": []}},
        {"named_keys": {"a": [" "]}},
        {"named_keys": {"a": ["secret"], "b": ["secret"]}},
        {"keyless_owner": "nobody"},
    ],
)
def test_a_wrong_value_is_named_and_not_echoed(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))) as refusal:
        Settings(**wrong)
    assert "secret" not in str(refusal.value)


def test_the_manual_lists_exactly_the_settings_there_are():
    docs = Path(__file__).parents[2] / "docs"
    pages = (docs / "deployment.md").read_text() + (docs / "access.md").read_text()
    listed = set(re.findall(r"SOFTMEANS_(\w+)", pages))
    assert listed == {name.upper() for name in Settings.model_fields}
