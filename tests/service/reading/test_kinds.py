"""What people really record: how it is recognised, fitted, shown and scored."""

import csv
import io
import json

import numpy as np
import pytest

from softmeans.schemas.encoding import Encoding
from softmeans.tables.kinds import guess_notices
from tests.service.calling import problem, succeeded
from tests.service.tabulating import codes, encoded, refusal, table_of

N = 90
G = np.random.default_rng(0)
GROUPS = np.arange(N) % 3
NOISE = G.normal(size=(2, N)).round(2)
STEPS = G.integers(1, 6, N).tolist()


def cycled(*cells):
    return [cells[row % len(cells)] for row in range(N)]


def every(step, cell, cells):
    return [each if row % step else cell for row, each in enumerate(list(cells))]


def combinations(tags, join):
    return [join(G.permutation(tags)[: 1 + row % 3].tolist()) for row in range(N)]


def values(cells, **options):
    """The unscaled features of a column."""
    points = encoded(table_of(a=cells, b=NOISE[0]), scale="none", **options).points
    return (points.numbers() + points.offset).round(9)


READINGS = G.uniform(20, 90, N).round(1).tolist()
HOBBIES = ["chess", "opera", "piano", "rock climbing", "rowing"]
STAMPS = np.datetime64("2025-03-01") + G.integers(86_400 * 9, size=N).astype("m8[s]")


@pytest.mark.parametrize(
    ("name", "cells", "kind", "guess"),
    [
        ("gr", every(7, -999.25, READINGS), "number", "null_codes"),
        ("gr", every(N, -9999, READINGS), "number", "null_codes"),
        ("income", every(7, -9, np.multiply(READINGS, 1000).tolist()), "number", "null_codes"),
        ("q", every(9, 98, every(7, 99, STEPS)), "number", "null_codes"),
        ("score", every(7, 99, READINGS), "number", None),
        ("balance", every(7, -999, (NOISE[0] * 900).tolist()), "number", None),
        ("plan", cycled(9, 19, 99), "number", None),
        ("pb", every(2, "<0.01", READINGS), "number", "detection_limits"),
        ("pb", cycled("< 0,5", "≤0,5", "1,25", "7,1", "> 100"), "number", "detection_limits"),
        ("pb", cycled("<2 µg/l", "4.1 µg/l", "7.3 µg/l"), "number", "detection_limits"),
        ("rooms", cycled("1", "2", "3", ">3"), "category", None),
        ("age", cycled("<30", ">30"), "category", None),
        ("q", cycled("1 - Not at all", "2", "3", "4", "5 - Very much"), "number", "labelled_steps"),
        ("q", cycled("0 (nie)", 4, 7, "10 = immer"), "number", "labelled_steps"),
        ("region", cycled("1 - North", "2 - South", "3 - West"), "category", None),
        ("q", cycled("1. Never", "2. Rarely", "3. Most days"), "ordered", "ratings"),
        ("q", cycled("agree", "neutral", "disagree", "don’t know"), "ordered", "ratings"),
        ("q", cycled("Nie", "Selten", "Oft", "Weiß nicht"), "ordered", "ratings"),
        (
            "q",
            cycled("De acuerdo", "En desacuerdo", "Muy de acuerdo", "NS/NC"),
            "ordered",
            "ratings",
        ),
        ("q", cycled("非常满意", "一般", "不满意"), "ordered", "ratings"),
        ("q", cycled("low", "high", "purple"), "category", None),
        ("Sports [Hiking]", cycled("Hiking", None), "flag", "tick_boxes"),
        *(("q", cycled(tick, None), "flag", "tick_boxes") for tick in (1, "X", "✓", "ja", True)),
        ("country", cycled("Peru", None), "constant", None),
        ("batch", every(N, None, [1] * N), "constant", None),
        *(
            ("likes", combinations(HOBBIES, join), "tags", "tags")
            for join in (";".join, ", ".join, " | ".join, str, list)
        ),
        (
            "q",
            combinations(range(1, 10), lambda c: ",".join(map(str, sorted(c)[:2]))),
            "tags",
            "tags",
        ),
        ("q", combinations(range(1, 13), lambda c: ",".join(map(str, c))), "tags", "tags"),
        ("q", combinations(range(1, 10), lambda c: ";".join(map(str, c))), "tags", "tags"),
        ("grade", [f"{1 + row % 5},{row % 7}" for row in range(N)], "number", None),
        ("stars", cycled("1,5", "2", "2,5", "3,5", "4", "4,5"), "number", None),
        ("town", [f"Town {row % 9}, {'ABC'[row % 3]}" for row in range(N)], "category", None),
        ("at", cycled("17:20", "8:05", "23:59:30"), "time", "times_of_day"),
        ("at", cycled("5:20 PM", "8:05 a.m."), "time", "times_of_day"),
        ("um", cycled("17:20 Uhr", "8h05"), "time", "times_of_day"),
        ("worked", cycled("36:15", "8:05", "2 days 01:00:00"), "number", "durations"),
        ("lap duration", cycled("1:20", "1:05"), "number", "durations"),
        ("weight", READINGS, "number", "possible_weights"),
        ("birth_weight", READINGS, "number", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_is_recognised_by_its_cells(name, cells, kind, guess):
    column = table_of(**{name: cells, "other": NOISE[0]}).column(name)
    assert (column.type, column.guess, column.note) == (kind, guess, None)
    assert codes(guess_notices([column])) == {guess} - {None}


def test_any_label_is_a_tick_among_other_tick_boxes():
    table = table_of(**{f"q{n}": every(n, f"option {n}", [None] * N) for n in (2, 3, 4)})
    assert {column.type for column in table.columns} == {"flag"}


@pytest.mark.parametrize(
    ("cells", "overruling", "guessed", "overruled"),
    [
        (cycled(99, 1, 2, 3), "number", [np.nan, 1], [99, 1]),
        (cycled("<0.01", "0.25", "0.1"), ["<0.01", "0.1", "0.25"], [0.005, 0.25], [0, 2]),
        (cycled("Agree", "Unsure", "Disagree", "Neutral"), None, [3, np.nan], None),
        (cycled(None, "x"), None, [0, 1], None),
        (cycled("6:00", "12:00"), "number", [0, -1], [21_600, 43_200]),
    ],
)
def test_a_guess_gives_its_values_unless_it_is_overruled(cells, overruling, guessed, overruled):
    np.testing.assert_array_equal(values(cells)[:2, 0], guessed)
    if overruling:
        options = {"column_types": {"a": overruling}}
        np.testing.assert_array_equal(values(cells, **options)[:2, 0], overruled)
        assert not encoded(table_of(a=cells), **options).notices


@pytest.mark.parametrize(
    ("name", "cells", "used"),
    [
        ("depth", (1500 + 0.1524 * np.arange(N)).round(2), False),
        ("depth", np.tile(np.arange(N // 2) * -0.5, 2), False),
        ("month", cycled(*range(1, 13)), True),
        ("Start time", STAMPS.astype(str), False),
        ("last login", STAMPS.astype(str), True),
        ("clock", [f"9:{row // 2:02}" for row in range(N)], False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bookkeeping_is_left_out(name, cells, used):
    assert table_of(**{name: cells}, a=NOISE[0], b=NOISE[1]).column(name).used == used


def test_two_moments_that_follow_each_other_closely_are_stamps():
    table = table_of(von=STAMPS.astype(str), bis=(STAMPS + G.integers(900, size=N)).astype(str))
    assert [column.used for column in table.columns] == [False, False]


@pytest.mark.parametrize("scale", ["auto", "standard", "range", "robust"])
def test_the_features_of_one_column_share_a_factor(scale):
    vectors = (G.normal(size=(N, 5)) * [1, 1, 1, 1, 99]).tolist()
    table = table_of(v=vectors, likes=combinations(HOBBIES, ";".join), hour=NOISE[0])
    fit = encoded(table, scale=scale, column_types={"hour": {"period": 24}})
    factors = {(each.part.column, each.factor) for each in fit.encoding.features}
    assert (len(fit.encoding.features), len(factors)) == (12, 3)
    assert fit.chosen == [*(f"v_{at}" for at in range(5)), "likes", "hour"]


@pytest.mark.parametrize("spell", [str, list, np.array2string, lambda v: " ".join(map(str, v))])
def test_a_vector_is_read_however_it_is_written_and_is_named_as_one(spell):
    vectors = G.normal(size=(N, 5)).round(3)
    cells = [spell(each if spell is np.array2string else each.tolist()) for each in vectors]
    table = table_of(v=[None, *cells[1:]], a=NOISE[0])
    np.testing.assert_array_equal(table.numbers[:5, 1:], vectors[1:].T)
    assert encoded(table, exclude=["v"]).encoding.names == ["a"]


def test_short_lists_are_a_vector_when_so_declared():
    places = cycled("(50.1, 8.6)", "(48.1, 11.5)")
    assert values(places, column_types={"a": "vector"})[1, :2].tolist() == [48.1, 11.5]
    table = table_of(a=cycled("[1, 2]", "[1, 2, 3]"))
    assert refusal(encoded, table, column_types={"a": "vector"})[0] == "not_a_vector"


HOURS = (np.array([0, 8, 16])[GROUPS] + G.normal(0, 0.6, N)) % 24
RATINGS = ["Strongly disagree", "Neutral", "Strongly agree"]
SURVEY = {
    "arrival": [f"{int(hour)}:{int(hour % 1 * 60):02}" for hour in HOURS],
    "hour": HOURS.round(1).tolist(),
    "chess": ["x" if group == 0 else None for group in GROUPS],
    "likes": [";".join(G.permutation([f"{'abc'[g]}{n}" for n in range(3)])[:2]) for g in GROUPS],
    "rating": every(10, "Don't know", [RATINGS[group] for group in GROUPS]),
    "coded": every(7, -999, (10 * GROUPS + 5 + NOISE[0]).round(2).tolist()),
    "lead": [
        f"{group + noise / 30:.2f}" if group else "<0.01"
        for group, noise in zip(GROUPS, NOISE[1], strict=True)
    ],
    "v": (G.normal(size=(N, 5)) + 9 * np.eye(5)[GROUPS]).round(2).tolist(),
}
ROWS = [dict(zip(SURVEY, row, strict=True)) for row in zip(*SURVEY.values(), strict=True)]
PERIOD = {"column_types": {"hour": {"period": 24}}}
AT_NIGHT = {"viewpoints": [{"values": {"arrival": ["23:00", "1:00"], "hour": 0, "chess": 1}}]}


@pytest.fixture(scope="module")
def dataset(client):
    stored = client.post("/v1/datasets", files={"file": json.dumps(ROWS).encode()}).json()
    assert {each["code"] for each in stored["warnings"]} == {
        *("times_of_day", "tick_boxes", "tags", "ratings", "null_codes", "detection_limits")
    }
    return stored["id"]


@pytest.mark.parametrize("algorithm", ["fcm", "viewpoints", "linguistic", "spectral", "mixed"])
def test_every_kind_works_from_the_fit_to_the_report(client, dataset, algorithm):
    def fit(**fields):
        return succeeded(
            client.post(f"/v1/cluster/{algorithm}", json={"dataset": dataset} | fields)
        )

    job = fit(clusters=3, **PERIOD, **(AT_NIGHT if algorithm == "viewpoints" else {}))
    result, labels = job["result"], job["result"]["labels"]
    assert labels == labels[:3] * (N // 3)
    assert len(set(labels)) == 3
    assert {"ratings", "null_codes", "tags"} <= {each["code"] for each in result["warnings"]}
    night = dict(zip(result["features"], result["centers"][labels[0]], strict=True))
    assert night["arrival"][:2] in ("23", "00")
    assert min(night["hour"], 24 - night["hour"]) < 0.5
    assert min(night["hour (concentration)"], night["chess"]) > 0.9
    assert night["likes: a0"] > 0.4 > night["likes: b0"]
    assert fit(**result["parameters"])["result"]["labels"] == labels
    if algorithm != "spectral":
        again = result["parameters"] | {"initial_centers": result["centers"], "restarts": "auto"}
        assert fit(**again)["result"]["labels"] == labels

    model = client.get(job["links"]["model"]).json()
    for row in (0, 1, 2):  # Alone, no row shows what its columns are.
        scored = client.post("/v1/predict", json={"model": model, "data": [ROWS[row]]}).json()
        assert scored["memberships"][0] == pytest.approx(result["memberships"][row], abs=1e-3)
    joined = client.get(job["links"]["memberships"], params={"format": "csv", "join": True})
    first = next(csv.DictReader(io.StringIO(joined.text)))
    assert all(first[name] == ROWS[0][name] for name in ("arrival", "likes", "rating", "lead"))
    assert client.get(job["links"]["report"]).status_code == 200


@pytest.mark.parametrize(
    ("column", "phrase"),
    [
        ("arrival", "has arrival around "),
        ("chess", "has chess ticked in 100% of its rows (33% overall)"),
        ("likes", "has likes “a"),
    ],
)
def test_a_profile_speaks_in_the_columns_own_terms(client, dataset, column, phrase):
    request = {"dataset": dataset, "clusters": 2 + (column != "chess"), "features": [column]}
    result = succeeded(client.post("/v1/cluster/fcm", json=request))["result"]
    assert phrase in result["profiles"][result["labels"][0]]["description"]


def test_a_time_is_estimated_across_midnight_and_can_be_coupled(client, dataset):
    request = {"dataset": dataset, "clusters": 3, "features": ["arrival", "v"]}
    job = succeeded(client.post("/v1/cluster/fcm", json=request))
    scored = client.post("/v1/predict", json={"job": job["id"], "data": ROWS, "target": "arrival"})
    assert {each[:2] for each in scored.json()["estimates"][::3]} <= {"23", "00"}
    request["viewpoints_from"] = {"job": job["id"], "spread": 0.1}
    coupled = succeeded(client.post("/v1/cluster/viewpoints", json=request))["result"]
    assert coupled["labels"] == job["result"]["labels"]
    lower, upper = (end[coupled["labels"][0]][0] for end in coupled["center_bounds"].values())
    assert (lower[:2], upper[:2]) == ("23", "00")
    short = client.post("/v1/predict", json={"job": job["id"], "data": [ROWS[0] | {"v": [1] * 6}]})
    assert problem(short, 422, "not_a_vector")


def test_below_a_detection_limit_is_an_interval_to_the_linguistic_algorithm(client, dataset):
    request = {"dataset": dataset, "clusters": 3, "features": ["lead"]}
    centers = succeeded(client.post("/v1/cluster/linguistic", json=request))["result"][
        "fuzzy_centers"
    ]
    assert [centers[end][0][0][0] for end in ("lower", "upper")] == pytest.approx(
        [0, 0.01], abs=1e-3
    )


def test_new_rows_are_read_as_the_fitted_file_was(client):
    rows = [
        f"{1000 + 900 * (n % 2) + n},5;{13 + n % 9}/0{1 + n % 2}/2024;{['none', '1'][n % 2]}"
        for n in range(30)
    ]
    fitted = "\n".join(["mass;day;dose", *rows, "1,5;13/01/2024;some", "2,5;13/01/2024;some"])
    job = succeeded(
        client.post("/v1/cluster", files={"file": fitted.encode()}, data={"clusters": 2})
    )

    def memberships(text):
        answer = client.post("/v1/predict", files={"file": text.encode()}, data={"job": job["id"]})
        return answer.json()["memberships"][0]

    ambiguous = memberships("mass;day;dose\n1.900;01/02/2024;none\n")
    assert ambiguous == memberships("mass;day;dose\n1900;2024-02-01;none\n5;2024-02-01;some\n")


def test_numbers_declared_a_category_keep_their_spelling(client):
    text = "section,v\n" + "".join(
        f"{['1.1', '1.10', '2.5'][n % 3]},{n % 7}.50\n" for n in range(N)
    )
    options = json.dumps({"column_types": {"section": "category"}, "clusters": 3})
    job = succeeded(
        client.post("/v1/cluster", files={"file": text.encode()}, data={"options": options})
    )
    assert list(job["result"]["category_shares"][0]["section"]) == ["1.1", "1.10", "2.5"]
    second = client.get(job["links"]["memberships"], params={"join": True}).json()["items"][1]
    assert (second["section"], second["v"]) == ("1.10", 1.5)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda features: features[1:],
        lambda features: features[::-1],
        lambda features: [each | {"part": None} for each in features],
        lambda features: [*features, *(each | {"name": each["name"] + "2"} for each in features)],
    ],
)
def test_a_model_whose_parts_do_not_pair_is_refused(spoil):
    encoding = encoded(table_of(arrival=SURVEY["arrival"])).encoding.model_dump()
    with pytest.raises(ValueError, match="part"):
        Encoding.model_validate(encoding | {"features": spoil(encoding["features"])})
