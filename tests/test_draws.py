import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from pdt.errors import InputError
from pdt.forecasts.columns import aligned_costs, aligned_flags, aligned_groups, with_outcomes
from pdt.forecasts.draws import Draws, as_draws

pytestmark = pytest.mark.filterwarnings("error")

MATRIX = np.arange(12.0).reshape(3, 4)
DAYS = pd.date_range("2024-01-01", periods=3)


def labelled(labels):
    return Draws(np.zeros((len(labels), 7)), labels)


def arviz(n_rows, dim="y_dim_2"):
    values = np.random.default_rng(0).normal(size=(2, 6, n_rows))
    return xr.DataArray(values, dims=("chain", "draw", dim), coords={dim: np.arange(n_rows)})


@pytest.fixture
def sales():
    coords = {"store": ["a", "b"], "day": DAYS}
    return xr.DataArray([[1, 2, 3], [4, 5, 6]], coords, name="sales")


@pytest.fixture
def sales_draws(sales):
    return as_draws(sales.expand_dims(chain=2, draw=5))


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        pd.DataFrame,
        xr.DataArray,
        lambda values: pd.DataFrame(values).astype("Int64"),
        lambda values: torch.tensor(values, requires_grad=True),
        lambda values: torch.tensor(values).bfloat16(),
    ],
)
@pytest.mark.parametrize("draw_axis", [0, 1, -1, -2])
def test_every_container_gives_rows_first(convert, draw_axis):
    draws = as_draws(convert(MATRIX if draw_axis in (1, -1) else MATRIX.T), draw_axis)

    np.testing.assert_array_equal(draws.values, MATRIX)
    assert draws.labels is None
    assert as_draws(draws, 0) is draws


def test_draws_are_neither_copied_nor_widened():
    values = np.zeros((2, 6, 3), dtype=np.float32)
    sources = [values[0], pd.DataFrame(values[0], copy=False), torch.from_numpy(values[0])]
    sources += [xr.DataArray(values, dims=("chain", "draw", "y"))]
    sources += [xr.DataArray(values, dims=("y", "chain", "draw"))]

    for source in sources:
        draws = as_draws(source, 0)
        assert draws.values.dtype == np.float32
        assert np.shares_memory(draws.values, values)


@pytest.mark.parametrize(
    "source",
    [
        np.ma.masked_equal([[1, -9], [3, 4]], -9),
        [[1, None], [3, 4]],
        pd.DataFrame([[1, None], [3, 4]], dtype="Int64"),
    ],
)
def test_missing_draws_become_nan(source):
    np.testing.assert_array_equal(as_draws(source, 1).values, [[1, np.nan], [3, 4]])


@pytest.mark.parametrize(
    "source",
    [
        np.zeros(5),
        pd.Series([1.0, 2.0]),
        np.zeros((5, 1)),
        np.zeros((2, 5, 3)),
        [["1", "2"], ["3", "4"]],
        pd.DataFrame({"id": ["a"], "first": [1.0], "second": [2.0]}),
        arviz(3).mean(["chain", "draw"]),
        np.zeros((3, 3), dtype=complex),
        "fit.nc",
        None,
    ],
)
def test_what_is_not_draws_is_refused_with_the_expected_shape(source):
    with pytest.raises(InputError, match=r"\(n_rows, n_draws\)"):
        as_draws(source, 1)


@pytest.mark.parametrize("source", [MATRIX, pd.DataFrame(MATRIX), xr.DataArray(MATRIX)])
@pytest.mark.parametrize("draw_axis", [None, 2, "draws"])
def test_orientation_is_never_guessed(source, draw_axis):
    with pytest.raises(InputError, match="draw_axis"):
        as_draws(source, draw_axis)


def test_ragged_lists_and_whole_datasets_are_refused():
    with pytest.raises(InputError, match="differ in length"):
        as_draws([[1, 2], [3]], 1)
    with pytest.raises(InputError, match=r"holds \['y'\]"):
        as_draws(arviz(3).to_dataset(name="y"))


def test_chains_are_pooled_wherever_their_dimensions_stand():
    array = arviz(3)
    expected = [array[:, :, row].values.ravel() for row in range(3)]

    for source in [array, array.T, array.stack(sample=["chain", "draw"])]:
        np.testing.assert_array_equal(as_draws(source).values, expected)
    np.testing.assert_array_equal(as_draws(array.rename(draw="step"), 1).values, expected)


@pytest.mark.parametrize(
    "outcomes",
    [
        [5, 6, 7],
        np.array([[5], [6], [7]]),
        torch.tensor([5, 6, 7]),
        pd.Index([5, 6, 7]),
        pd.Series([5, 6, 7], dtype="Int64"),
        pd.Series([5, 6, 7], dtype="category"),
        pd.Series([5, 6, 7], index=[40, 2, 17]),
        pd.DataFrame({"y": [5, 6, 7]}),
        xr.DataArray([5, 6, 7], coords={"y_dim_0": [0, 1, 2]}),
        xr.DataArray([[5], [6], [7]]),
    ],
)
@pytest.mark.parametrize("source", [MATRIX, arviz(3), arviz(3, "observation")])
def test_unlabelled_draws_take_outcomes_by_position_never_n_by_n(source, outcomes):
    aligned = as_draws(source, 1).align(outcomes, "outcomes")

    assert aligned.tolist() == [5, 6, 7]
    assert aligned.dtype.kind == "i"


def test_cmdstanpy_columns_are_positions():
    frame = pd.DataFrame(MATRIX.T, columns=["y[1]", "y[2]", "y[3]"])

    assert as_draws(frame, 0).labels is None


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([True, None, False], dtype="bool[pyarrow]"),
        np.ma.masked_equal([1, 9, 0], 9),
    ],
)
def test_missing_values_become_nan(values):
    np.testing.assert_array_equal(as_draws(MATRIX, 1).align(values, "censored"), [1, np.nan, 0])


def test_real_labels_meet_a_default_index_by_position():
    draws = labelled(pd.Index([2, 40, 1]))

    assert draws.align(pd.Series(["x", "y", "z"]), "groups").tolist() == ["x", "y", "z"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 2**62), min_size=1, max_size=8, unique=True), st.data())
def test_shared_labels_align_in_any_order_and_as_text(ids, data):
    shuffled = data.draw(st.permutations(ids))
    draws = as_draws(pd.DataFrame(np.zeros((len(ids), 2)), index=ids), 1)

    for index in [shuffled, [str(label) for label in shuffled]]:
        assert draws.align(pd.Series(shuffled, index=index), "outcomes").tolist() == ids
        positions = draws.positions(pd.DataFrame({"id": index}), ["id"])
        assert [ids[position] for position in positions] == shuffled


@pytest.mark.parametrize(
    "index",
    [
        DAYS.strftime("%Y-%m-%d"),
        pd.Index(DAYS.date),
        DAYS.as_unit("s"),
        DAYS.to_period("D"),
        DAYS.tz_localize("UTC"),
        pd.CategoricalIndex(DAYS.strftime("%Y-%m-%d")),
    ],
)
def test_dates_match_however_they_are_stored(index):
    assert labelled(DAYS).align(pd.Series([1, 2, 3], index)[::-1], "y").tolist() == [1, 2, 3]
    assert labelled(index).align(pd.Series([1, 2, 3], DAYS)[::-1], "y").tolist() == [1, 2, 3]


def test_two_numberings_in_different_orders_are_refused():
    shuffled = pd.Series([7, 5, 6], index=[2, 0, 1])
    ambiguous = [
        (as_draws(arviz(3)), shuffled),
        (as_draws(arviz(3)), shuffled.rename_axis("y_dim_0")),
        (labelled(shuffled.index), pd.Series([5, 6, 7])),
        (as_draws(arviz(3, "house")), shuffled),
    ]

    for draws, outcomes in ambiguous:
        with pytest.raises(InputError, match=r"ambiguous.*one name"):
            draws.align(outcomes, "y")
    assert as_draws(MATRIX, 1).align(shuffled, "y").tolist() == [7, 5, 6]
    assert as_draws(arviz(3, "house")).align(shuffled.rename_axis("house"), "y")[0] == 5


def test_unnamed_levels_that_fit_either_way_round_are_refused():
    grid = pd.MultiIndex.from_product([[1, 2], [1, 2]], names=["store", "week"])
    outcomes = pd.Series([11, 12, 21, 22], grid).swaplevel()

    assert labelled(grid).align(outcomes.rename_axis(["Week", "STORE"]), "y")[1] == 12
    with pytest.raises(InputError, match="either way round"):
        labelled(grid).align(outcomes.rename_axis([None, None]), "y")


def test_labels_under_other_names_are_matched_with_the_ids_or_refused(sales_draws):
    table = sales_draws.labels.to_frame(index=False, name=["shop", "date"])[::-1]

    assert sales_draws.positions(table, ["shop", "date"]).tolist() == [5, 4, 3, 2, 1, 0]
    with pytest.raises(InputError, match="labelled by"):
        sales_draws.positions(table, ["shop"])


@pytest.mark.parametrize("shown", ["Europe/Berlin", "UTC"])
def test_a_zone_on_one_side_is_settled_by_the_labels_or_refused(shown):
    hours = pd.date_range("2024-07-01", periods=9, freq="h", tz="Europe/Berlin", name="at")
    naive = hours.tz_convert(shown).tz_localize(None)

    assert labelled(hours).align(pd.Series(range(9), naive)[::-1], "y").tolist() == [*range(9)]
    with pytest.raises(InputError, match="time zone on one side"):
        labelled(hours).positions(pd.DataFrame({"at": naive[3:6]}))


@pytest.mark.parametrize(
    "convert", [pl.DataFrame, pl.LazyFrame, pa.table, pd.DataFrame], ids=lambda f: f.__name__
)
def test_frames_of_any_library_align_by_their_label_columns(convert):
    draws = labelled(pd.Index(["a", "b", "c"], name="id"))
    frame = convert({"id": ["c", "a", "b"], "y": [None, 5, 6]})

    np.testing.assert_array_equal(draws.align(frame, "outcomes"), [5, 6, np.nan])
    assert draws.align(convert({"y": [5, 6, 7]}), "outcomes").tolist() == [5, 6, 7]
    assert draws.align_table(frame, "columns")["id"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("convert", [pl.Series, pa.array, lambda cells: pa.chunked_array([cells])])
def test_columns_of_any_library_are_outcomes_groups_flags_and_draws(convert):
    draws = as_draws(convert(MATRIX.tolist()))

    np.testing.assert_array_equal(draws.values, MATRIX)
    np.testing.assert_array_equal(with_outcomes(draws, convert([5, None, 7]), 0)[1], [5, np.nan, 7])
    assert aligned_groups(draws, convert(["x", "y", "x"])).tolist() == [0, 1, 0]
    assert aligned_flags(draws, convert([True, False, True])).tolist() == [True, False, True]
    assert aligned_costs(draws, {"c": convert([1, 2, 3])}, ["c"]).tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda sales: sales.T[::-1],
        lambda sales: sales.to_series().sample(frac=1, random_state=0),
        lambda sales: sales.T.to_series(),
        lambda sales: sales.to_series()[::-1].rename_axis([None, None]),
        lambda sales: sales.T.to_pandas(),
        lambda sales: sales.stack(row=["day", "store"]),
        lambda sales: sales.T.drop_vars(["store", "day"]),
        lambda sales: sales.values,
    ],
)
def test_store_and_day_align_by_label(sales, sales_draws, rearrange):
    assert sales_draws.labels.names == ["store", "day"]
    assert sales_draws.labels[1] == ("a", DAYS[1])
    assert sales_draws.values[:, 0].tolist() == [1, 2, 3, 4, 5, 6]
    assert sales_draws.align(rearrange(sales), "outcomes").tolist() == [1, 2, 3, 4, 5, 6]


def test_values_of_another_shape_are_refused(sales, sales_draws):
    for values in [sales.values.T, 3.0]:
        with pytest.raises(InputError, match=r"shape \(2, 3\), but has shape"):
            sales_draws.align(values, "outcomes")


def test_mismatched_counts_are_both_named():
    draws = as_draws(np.zeros((97, 50)), 1)

    with pytest.raises(InputError, match=r"97 rows but outcomes has 100$"):
        draws.align(np.zeros(100), "outcomes")
    with pytest.raises(InputError, match=r"97 rows but outcomes has 50.*other draw_axis"):
        draws.align(np.zeros(50), "outcomes")


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ("abc", "azc", "missing from the draws: 'z'"),
        ("abc", "aac", "labels of outcomes occur more than once: 'a'"),
        ("abb", "bab", "labels of the draws occur more than once: 'b'"),
        ("abc", [40, 2, 17], "missing from the draws: 40, 2, 17"),
        ([("a", 1), ("a", 2)], [40, 2], "labelled by"),
    ],
)
def test_missing_and_duplicate_labels_are_named(ours, theirs, message):
    with pytest.raises(InputError, match=message):
        labelled(pd.Index(list(ours))).align(pd.Series(0, index=list(theirs)), "outcomes")


def test_the_same_duplicates_in_the_same_order_are_harmless():
    index = pd.Index(list("aab"))

    assert labelled(index).align(pd.Series([1, 2, 3], index), "y").tolist() == [1, 2, 3]


def test_a_table_aligns_by_its_index_or_by_its_columns(sales, sales_draws):
    indexed = sales.to_dataframe().sample(frac=1, random_state=0)
    flat = indexed.reset_index().astype({"day": str})

    for table in [indexed, flat, flat.to_dict("list"), dict(indexed), {"sales": sales.T}]:
        aligned = sales_draws.align_table(table, "columns")
        assert aligned["sales"].to_dict() == dict(enumerate([1, 2, 3, 4, 5, 6]))


def test_what_is_not_a_table_is_refused(sales_draws):
    with pytest.raises(InputError, match="data frame or a dict"):
        sales_draws.align_table([1, 2], "columns")
    with pytest.raises(InputError, match=r"6 rows but columns\['under'\] has 2"):
        sales_draws.align_table({"under": [1, 2]}, "columns")


def test_positions_find_some_of_the_rows(sales_draws):
    table = pd.DataFrame({"day": ["2024-01-03", "2024-01-01"], "store": ["b", "a"]})

    assert sales_draws.positions(table).tolist() == [5, 0]
    with pytest.raises(InputError, match="missing from the draws: \\('c'"):
        sales_draws.positions(table.assign(store=["c", "a"]))


def test_positions_need_only_the_id_among_the_labels():
    draws = labelled(pd.MultiIndex.from_arrays([[7, 8], [0.1, 0.2]], names=["id", "y"]))
    table = pd.DataFrame({"id": ["8", "7"], "y": [np.nan, 0.1]})

    assert draws.positions(table, ["id"]).tolist() == [1, 0]


@pytest.mark.parametrize("source", [arviz(3), arviz(3, "observation")])
def test_positions_without_labels_need_equal_counts(source):
    table = pd.DataFrame({"id": [3, 1, 2]})

    assert as_draws(source).positions(table, ["id"]).tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="3 rows but the table has 2"):
        as_draws(source).positions(table[:2], ["id"])


def test_the_module_needs_neither_torch_nor_xarray():
    # An empty package stands in for pdt, whose other modules do import torch.
    program = (
        "import importlib.util as util, sys;"
        "sys.modules['pdt'] = util.module_from_spec(util.find_spec('pdt'));"
        "import pdt.forecasts.draws; assert not {'torch', 'xarray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
