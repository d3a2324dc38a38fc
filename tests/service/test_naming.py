"""Clusters' names, sentences and totals."""

import numpy as np
import pytest

from softmeans.wording import Labels
from tests.service.calling import succeeded

GROUP = np.arange(120) % 3


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def profiles(client):
    def fit(columns, algorithm="fcm", **options):
        cells = (np.asarray(each).tolist() for each in columns.values())
        request = {"columns": list(columns), "data": list(zip(*cells, strict=True))}
        request |= {"clusters": 3, "store": False} | options
        result = succeeded(client.post(f"/v1/cluster/{algorithm}", json=request))["result"]
        first_rows = dict.fromkeys(label for label in result["labels"] if label is not None)
        return [result["profiles"][label] for label in first_rows]

    return fit


def names(profiles):
    return [profile["name"] for profile in profiles]


def test_traits_are_said_in_the_words_of_their_columns(profiles):
    first = GROUP == 0
    columns = {
        "income": np.where(first, 90_000.4, 30_000),
        "built": np.where(first, 1950, 2001),
        "plan": np.where(first, "gold", "basic"),
    }
    rich, rest = profiles(columns, "mixed", clusters=2, features=["income", "plan"])
    assert rich["name"] == "plan: gold, high income"
    assert rich["description"].endswith(
        "(40 rows, 33%) has plan “gold” in 100% of its rows (33% overall) and "
        "high income (90,000 against 50,000 overall)."
    )
    old, new = profiles(columns, clusters=2, features=["built"])
    assert names([rest, old, new]) == ["plan: basic, low income", "early built", "late built"]
    assert "(1950 against 1984 overall)" in old["description"]


def test_namesakes_are_told_apart_by_where_they_differ(profiles):
    size = np.repeat([0.5, 80.3, 100.2], [100, 10, 10])
    assert names(profiles({"size": size})) == ["low size", "size near 80", "size near 100"]


def test_a_cluster_between_two_others_is_middling(profiles):
    price = np.array([10.5, 40.5, 100.5])[GROUP]
    assert names(profiles({"price": price})) == ["low price", "middling price", "high price"]


def test_many_clusters_all_get_their_own_names(profiles, rng):
    columns = {name: rng.integers(3, size=400) + rng.random(400) / 9 for name in "abcd"}
    assert len(set(names(profiles(columns, clusters=60)))) == 60


def test_a_viewpoint_keeps_its_name_unless_another_has_it(profiles):
    pins = [{"name": name, "values": {"x": x}} for x, name in enumerate(["calm", "wild", "wild"])]
    found = profiles({"x": GROUP + 0.01}, "viewpoints", viewpoints=pins)
    assert names(found) == ["calm", "wild (1)", "wild (2)"]


def test_rings_are_named_by_how_far_out_they_lie(profiles):
    ring = np.where(GROUP, 5, 1) * np.exp(2j * np.pi * np.arange(120) / 120)
    inner, outer = profiles({"x": ring.real, "y": ring.imag}, "spectral", clusters=2)
    assert names([inner, outer]) == ["inner", "outer"]
    assert "around the middle" in outer["description"]


def test_curves_are_named_by_their_highs_and_lows(profiles, rng):
    shapes = np.array([[0, 1, 2, 3, 6], [6, 3, 2, 1, 0], [1, 3, 6, 3, 1]])
    rows = shapes[GROUP] + rng.normal(size=(120, 5)) / 9
    found = profiles({f"t{step}": each for step, each in enumerate(rows.T)}, scale="rows")
    assert [name[:10] for name in names(found)] == ["high at t4", "high at t0", "high at t2"]


def test_embeddings_are_named_by_their_text_or_a_typical_row(profiles, rng):
    rows = rng.normal(size=(3, 48))[GROUP] + rng.normal(size=(120, 48)) / 9
    columns = {f"emb_{place}": each for place, each in enumerate(rows.T)}
    topics = np.array(["football", "election", "comet"])[GROUP]
    titles = [f"The news about the {topic} on day {day}" for day, topic in enumerate(topics)]
    assert names(profiles(columns | {"title": titles})) == ["football", "election", "comet"]
    plain = profiles(columns)
    assert "emb_" not in plain[0]["description"]
    assert names(plain) == [f"like row {each['typical_rows'][0]}" for each in plain]


def test_a_long_questionnaire_is_not_taken_for_an_embedding(profiles, rng):
    answers = rng.integers(1, 5, size=(3, 50))[GROUP] + rng.integers(2, size=(120, 50))
    found = profiles({f"Q{place}": each for place, each in enumerate(answers.T)})
    assert all(each["traits"][0]["column"] in each["name"] for each in found)


def test_a_column_that_few_rows_fill_in_says_so_and_does_not_lead(profiles, rng):
    first = GROUP == 0
    mode = np.where(first, None, "car")
    mode[:12:3] = "bus"
    columns = {"km": np.where(first, 2, 9) + rng.random(120), "mode": mode}
    near = profiles(columns, "mixed", clusters=2)[0]
    assert [(each["column"], each.get("rows")) for each in near["traits"]] == [
        ("km", None),
        ("mode", 4),
    ]
    assert "“bus” in 100% of the 4 rows with a value" in near["description"]


def test_only_columns_that_add_up_are_totalled(profiles, rng):
    revenue, weights = rng.random(120) * 100, 1.0 + GROUP
    columns = {"age": 20 + 20 * GROUP, "avgSpend": revenue, "NetRevenue": revenue, "w": weights}
    columns["age"] = np.where(np.arange(120) == 119, None, columns["age"])
    found = profiles(columns, features=["age"], weight_column="w", missing="drop")
    sums = np.bincount(GROUP[:-1], (revenue * weights)[:-1])
    assert [each["totals"] for each in found] == [
        [pytest.approx({"column": "NetRevenue", "total": total, "share": total / sums.sum()})]
        for total in sums
    ]


@pytest.mark.parametrize("stem", ["How satisfied are you with each of these things? - ", "满" * 60])
def test_long_names_keep_what_tells_them_apart(stem):
    tail = " of the goods that you bought from us in the last twelve months, "
    wholes = [f"{stem}{a}{tail}{b}" for a in ("Price", "Quality") for b in ("web", "shop")]
    every = [*wholes, stem, "age"]
    labels = dict(zip(every, map(Labels(every), every), strict=True))
    assert len(set(labels.values())) == 6
    assert max(map(len, labels.values())) < 60
    assert labels["age"] == "age"
    assert "Quality" in labels[wholes[3]]
    assert labels[wholes[3]].endswith("shop")
