import numpy as np
import orjson
import pytest

from softmeans.encoding import apply_encoding, decode_centers, encode_centers
from softmeans.schemas.encoding import Encoding
from softmeans.tables import table_from_rows
from softmeans.tables.stored import pack, unpack
from tests.service.tabulating import LIMITS, encoded, refusal, table_of

G = np.random.default_rng(0)
B = G.normal(size=(300, 3)) + 8 * np.eye(3)[np.arange(300) % 3]
HOLED = np.where(G.random(B.shape) < 0.05, np.nan, B)
SCALES = ["standard", "range", "robust", "rows", "none"]
PEOPLE = {
    "ref": ["a1", "b2", "c3", "d4", "e5", "f6"],
    "home": ["rent", "own", "rent", None, "own", "rent"],
    "age": [23, 58, 31, 47, "old", 36],
    "size": ["S", "L", "M", "M", "L", "S"],
    "since": ["2020-01-05", "2011-06-30", "2018-03-01", "2018-03-01", None, "2023-12-24"],
}
SIZES = {"size": ["S", "M", "L"]}


def scaled(matrix, **options):
    return encoded(table_from_rows(matrix, None, LIMITS), **options).points.numbers()


def naively_scaled(x, scale):
    if scale == "rows":
        return (x - np.nanmean(x, 1, keepdims=True)) / np.nanstd(x, 1, keepdims=True)
    lower, median, upper = np.nanquantile(x, [0.25, 0.5, 0.75], 0, method="averaged_inverted_cdf")
    return {
        "standard": (x - np.nanmean(x, 0)) / np.nanstd(x, 0),
        "range": (x - np.nanmin(x, 0)) / (np.nanmax(x, 0) - np.nanmin(x, 0)),
        "robust": (x - median) / (upper - lower),
        "none": x - np.nanmean(x, 0),
    }[scale]


@pytest.mark.parametrize("scale", SCALES)
def test_scales_match_their_formulas_around_blanks(scale):
    x = HOLED[np.isnan(HOLED).sum(axis=1) < 2]
    np.testing.assert_allclose(scaled(x, scale=scale), naively_scaled(x, scale), atol=1e-12)


@pytest.mark.parametrize("scale", SCALES[:4])
@pytest.mark.parametrize(("times", "plus"), [(1e-8, 0), (1, 1e9), (1e300, 0), (1e-250, 0)])
def test_units_and_offsets_change_nothing(scale, times, plus):
    moved = scaled(B * times + plus, scale=scale)
    np.testing.assert_allclose(moved, scaled(B, scale=scale), atol=1e-5 if plus else 1e-11)


@pytest.mark.parametrize("times", [1e200, 1e-200])
def test_unscaled_extremes_keep_their_shape_and_stay_representable(times):
    points, usual = scaled(B * times, scale="none"), scaled(B, scale="none")
    assert 0.1 < np.abs(points).max() < 10
    np.testing.assert_allclose(points / points.std(), usual / usual.std(), atol=1e-12)


def test_a_mostly_constant_column_still_counts_when_scaled_robustly():
    assert scaled(np.r_[np.zeros(95), np.full(5, 1e6)][:, None], scale="robust").std() == (
        pytest.approx(1)
    )


def test_scaling_by_rows_keeps_a_shared_baseline_and_flat_rows():
    points = scaled(np.array([[0.0, 1, 2], [0, 0, 0], [0, -4, -8]]), scale="rows")
    np.testing.assert_allclose(points, np.outer([1, 0, -1], [-(1.5**0.5), 0, 1.5**0.5]), atol=1e-15)


@pytest.mark.parametrize("scale", SCALES)
def test_weights_scale_as_repeated_rows_do(scale):
    weights = np.arange(300) % 4
    weighted = scaled(np.column_stack([HOLED, weights]), scale=scale, weight_column="x3")
    repeated = scaled(np.repeat(HOLED, weights, axis=0), scale=scale)
    np.testing.assert_allclose(np.repeat(weighted, weights, axis=0), repeated, atol=1e-12)


def test_a_negative_weight_is_refused_by_its_row_in_the_table():
    table = table_of(a=[None, 1.5, 2.5, 4], w=[1, 1, -1, 1])
    assert refusal(encoded, table, weight_column="w", missing="drop") == ("bad_weight", 2, "w")


def test_dropping_rows_equals_never_sending_them():
    complete = ~np.isnan(HOLED).any(axis=1)
    result = encoded(table_from_rows(HOLED, None, LIMITS), missing="drop")
    np.testing.assert_array_equal(result.kept, np.flatnonzero(complete))
    np.testing.assert_array_equal(result.points.numbers(), scaled(HOLED[complete]))
    assert not result.points.has_blanks


def test_dropping_every_row_is_refused():
    table = table_of(a=[1.5, 2.5, None, None], b=[None, None, 1.5, 2.5])
    assert refusal(encoded, table, missing="drop")[0] == "no_rows"


def test_centers_return_to_the_users_terms():
    encoding = encoded(table_of(**PEOPLE), column_types=SIZES).encoding
    rows = [["own", 50.5, "L", "2012-02-29"], ["rent", 20, "S", "2021-01-01"]]
    back = decode_centers(encoding, encode_centers(encoding, rows))
    assert back == [pytest.approx(row) for row in rows]


@pytest.mark.parametrize(
    ("row", "column"),
    [
        (["hut", 1, "S", "2020-01-01"], "home"),
        (["own", "1", "S", "2020-01-01"], "age"),
        (["own", 1e300, "S", "2020-01-01"], "age"),
        (["own", 1, "S", "soon"], "since"),
        (["own", 1], None),
    ],
)
def test_a_center_that_does_not_suit_the_columns_is_refused(row, column):
    encoding = encoded(table_of(**PEOPLE), column_types=SIZES).encoding
    assert refusal(encode_centers, encoding, [row])[2] == column


@pytest.mark.parametrize("scale", SCALES)
def test_new_rows_encode_as_the_fitted_ones_whatever_their_column_order(scale):
    fit = encoded(table_of(**PEOPLE), column_types=SIZES, scale=scale)
    encoding = Encoding.model_validate_json(fit.encoding.model_dump_json())
    shuffled = table_of(extra=list("uvwxyz"), **dict(reversed(PEOPLE.items())))
    points = apply_encoding(encoding, shuffled).points
    np.testing.assert_array_equal(points.numbers(), fit.points.numbers())
    np.testing.assert_array_equal(points.codes, fit.points.codes)


def test_unseen_levels_and_absent_columns_count_as_blanks():
    encoding = encoded(table_of(**PEOPLE), column_types=SIZES).encoding
    new = table_of(home=["boat", "OWN"], size=["XL", "M"], since=[None, None])
    result = apply_encoding(encoding, new, absent=["age"])
    assert result.points.codes.tolist() == [[-1, 0]]
    assert np.isnan(result.points.numbers()).tolist() == [[True] * 3, [True, False, True]]
    assert [each.code for each in result.notices].count("unseen_levels") == 2


def test_rows_without_names_match_by_position_and_named_ones_never_do():
    fit = encoded(table_of(a=B[:, 0], b=B[:, 1]))
    unnamed = apply_encoding(fit.encoding, table_from_rows(B[:, :2], None, LIMITS))
    np.testing.assert_array_equal(unnamed.points.numbers(), fit.points.numbers())
    misnamed = table_of(a=B[:, 0], c=B[:, 1])
    assert refusal(apply_encoding, fit.encoding, misnamed) == ("missing_feature", None, "b")


def test_a_stored_table_is_the_same_table():
    table = table_of(**PEOPLE, span=[[row, row + 1] for row in range(6)])
    header, arrays = pack(table)
    back = unpack(orjson.loads(orjson.dumps(header)), arrays)
    assert back.columns == table.columns
    assert all(back.text(name).equals(table.text(name)) for name in table.names)


@pytest.mark.parametrize("scale", ["standard", "range", "robust", "none"])
def test_a_memory_mapped_table_reaches_the_fit_without_a_copy(tmp_path, scale):
    header, arrays = pack(table_from_rows(np.column_stack([HOLED, B**2]), None, LIMITS))
    np.save(tmp_path / "numbers.npy", arrays["numbers"])
    mapped = np.load(tmp_path / "numbers.npy", mmap_mode="c")
    table = unpack(header, arrays | {"numbers": mapped})
    points = encoded(table, scale=scale, exclude=["x1"], weight_column="x5").points
    assert np.shares_memory(points.values, mapped)


@pytest.mark.parametrize(
    ("cells", "scale"), [([1, 2, 3, 4, 5, 1e300], "robust"), ([1e-310, 2e-310], "standard")]
)
def test_numbers_that_cannot_be_squared_once_scaled_are_refused(cells, scale):
    table = table_of(a=np.array(cells))
    assert refusal(encoded, table, scale=scale) == ("not_finite", None, "a")
