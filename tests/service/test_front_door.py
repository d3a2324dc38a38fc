import io
import json

import numpy as np
import polars as pl
import pytest

from softmeans.errors import InvalidInputError
from softmeans.operations.choice import request_for
from tests.service.calling import succeeded
from tests.service.tabulating import table_of

G = np.random.default_rng(0)
N = 45
X = G.normal(size=N) + 8 * (np.arange(N) % 3)
COLOR = ["red", "green", "blue"] * 15
NUMBERS = {"a": X, "b": X[::-1]}
SPAN = {"t_min": X, "t_max": X + 1}


@pytest.mark.parametrize(
    ("columns", "options", "algorithm", "because"),
    [
        (NUMBERS, {}, "fcm", "number"),
        (NUMBERS | {"name": [f"p{row}x" for row in range(N)]}, {}, "fcm", "number"),
        (NUMBERS | {"color": COLOR}, {}, "mixed", "'color'"),
        (NUMBERS | {"color": COLOR}, {"exclude": ["color"]}, "fcm", "number"),
        (NUMBERS | {"vip": np.arange(N) % 2}, {}, "fcm", "number"),
        ({"color": COLOR}, {}, "mixed", "category"),
        ({"color": COLOR}, {"column_types": {"color": COLOR[:3]}}, "fcm", "ordered"),
        ({"zone": [1, 2, 3] * 15}, {"column_types": {"zone": "category"}}, "mixed", "category"),
        (SPAN | {"color": COLOR}, {}, "linguistic", "'t'"),
        (SPAN | NUMBERS | {"color": COLOR}, {}, "linguistic", "'t'"),
        (SPAN | {f"x{at}": X for at in range(5)} | {"color": COLOR}, {}, "mixed", "'color'"),
        ({"q": ["Agree", "Disagree", "Neutral"] * 15, "color": COLOR}, {}, "linguistic", "'q'"),
        (SPAN | NUMBERS, {"features": ["t", "a"]}, "linguistic", "'t'"),
        (NUMBERS, {"fuzzy_columns": {"c": ["a", "b"]}, "features": ["c"]}, "linguistic", "fuzzy_"),
        (SPAN, {"features": ["t_max"]}, "fcm", "number"),
        ({"t": [f"{row}–{row + 2}" for row in range(N)], "color": COLOR}, {}, "linguistic", "'t'"),
        ({"q": ["Agree", "Disagree", "Strongly agree"] * 15}, {}, "linguistic", "rating scale"),
        (NUMBERS, {"viewpoints": []}, "viewpoints", "`viewpoints`"),
        (NUMBERS, {"neighbors": 5}, "spectral", "`neighbors`"),
        (NUMBERS, {"fuzzifier": 2, "balance": 0.5}, "mixed", "`balance`"),
    ],
)
def test_the_columns_and_options_choose_the_algorithm(columns, options, algorithm, because):
    chosen, _, reason = request_for(table_of(**columns), options)
    assert chosen == algorithm
    assert because in reason


def test_flags_do_not_multiply_the_clusters(client):
    rng, groups = np.random.default_rng(0), np.arange(300) % 3
    flags = rng.random((300, 2)) < (0.5, 0.3)
    rows = np.hstack([rng.normal(size=(300, 3)) + 8 * np.eye(3)[groups], flags])
    job = client.post("/v1/cluster", files={"file": ("t.csv", pl.DataFrame(rows).write_csv())})
    assert succeeded(job)["result"]["sizes"] == [100, 100, 100]


def test_an_option_of_no_algorithm_is_left_for_validation():
    with pytest.raises(InvalidInputError, match="Did you mean `exclude`"):
        request_for(table_of(**NUMBERS), {"fuzzifier": 2, "exclud": ["a"]})


def test_options_of_two_algorithms_are_refused_by_name():
    with pytest.raises(InvalidInputError, match=r"`neighbors`.*`balance`"):
        request_for(table_of(**NUMBERS), {"neighbors": 5, "balance": 0.5})


def test_a_table_gives_one_result_through_every_door(client):
    frame = pl.DataFrame(
        {
            "ref": [f"{row:03}" for row in range(N)],
            "spend": pl.Series(X.round(3)).scatter(4, None),
            "visits": G.integers(0, 30, N),
            "color": pl.Series(COLOR).scatter(7, None),
            "member": X > 4,
            "since": pl.Series(19_000 + G.integers(0, 900, N)).cast(pl.Date),
            "site": ["main"] * N,
        }
    )
    objects = json.loads(frame.write_json())
    arrays = {"data": [list(row.values()) for row in objects], "columns": frame.columns}
    answers = [
        client.post("/v1/cluster/mixed", json=rows | {"clusters": 3})
        for rows in (arrays, {"data": objects})
    ]
    writers = {
        "csv": frame.write_csv,
        "xlsx": frame.write_excel,
        "parquet": frame.write_parquet,
        "jsonl": frame.write_ndjson,
    }
    for suffix, write in writers.items():
        write(content := io.BytesIO())
        files = {"file": (f"table.{suffix}", content.getvalue())}
        answers.append(client.post("/v1/cluster", files=files, data={"clusters": 3}))

    first, *others = (succeeded(each)["result"] | {"algorithm_reason": None} for each in answers)
    assert first["features"] == ["spend", "visits", "color", "member", "since"]
    assert others == [first] * 5


def test_a_stored_dataset_gets_the_fit_that_its_file_gets(client):
    file = {"file": ("plans.csv", "spend,plan\n" + "1,basic\n2,basic\n8,gold\n9,gold\n" * 5)}
    dataset = client.post("/v1/datasets", files=file).json()["id"]
    stored = client.post("/v1/cluster", json={"dataset": dataset, "clusters": 2}).json()
    sent = client.post("/v1/cluster", files=file, data={"clusters": "2"}).json()
    assert (stored["algorithm"], stored["dataset"]) == ("mixed", dataset)
    assert stored["result"] == sent["result"]
    misspelt = client.post("/v1/cluster", json={"dataset": dataset, "clustres": 2})
    assert misspelt.json()["errors"][0]["field"] == "clustres"
