import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from pyarrow import feather

from pdt.errors import InputError
from pdt.forecasts.draw_files import read_draws
from pdt.forecasts.draws import as_draws
from pdt.forecasts.stan_csv import read_stan_csv

STAN_OUTPUT = Path(__file__).parent / "stan_output"
VALUES = np.random.default_rng(0).normal(size=(3, 8))
IDS = ["007", "b", "a"]


def posterior_array(offset=0.0, dim="y_dim_2", coords=(0, 1, 2)):
    values = VALUES.T.reshape(2, 4, 3) + offset
    return xr.DataArray(values, {"chain": [0, 1], "draw": range(4), dim: list(coords)}, name="y")


def write_groups(path, **groups):
    """Append one group at a time, as InferenceData.to_netcdf does."""
    for group, array in groups.items():
        array.to_netcdf(path, group=group, mode="a" if path.exists() else "w", engine="h5netcdf")
    return path


def write_tree(path, **groups):
    tree = xr.DataTree.from_dict({group: array.to_dataset() for group, array in groups.items()})
    tree.to_netcdf(path, engine="h5netcdf")
    return path


@pytest.fixture(params=["parquet", "arrow"])
def stored(request, tmp_path):
    def store(table, name="draws"):
        path = tmp_path / f"{name}.{request.param}"
        write = pq.write_table if request.param == "parquet" else feather.write_feather
        write(pa.table(table), path)
        return path

    return store


@pytest.mark.parametrize("write", [write_groups, write_tree])
@pytest.mark.parametrize("best", ["predictions", "posterior_predictive", "posterior"])
def test_netcdf_prefers_the_most_predictive_group(tmp_path, write, best):
    names = [
        "prior_predictive",
        "log_likelihood",
        "posterior",
        "posterior_predictive",
        "predictions",
    ]
    groups = {name: posterior_array(offset=9) for name in names[: names.index(best)]}
    outcomes = xr.DataArray([5, 6, 7], {"y_dim_0": [0, 1, 2]}, name="y")
    path = write(tmp_path / "fit.nc", **groups, **{best: posterior_array()}, observed_data=outcomes)

    for draws in [read_draws(path, "y"), read_draws(str(path))]:
        np.testing.assert_array_equal(draws.values, VALUES)
        assert draws.align(outcomes, "outcomes").tolist() == [5, 6, 7]
    np.testing.assert_array_equal(read_draws(path, group="log_likelihood").values, VALUES + 9)


def test_netcdf_never_falls_back_on_the_prior(tmp_path):
    path = write_tree(
        tmp_path / "fit.nc", prior=posterior_array(), posterior=posterior_array().rename("mu")
    )

    with pytest.raises(InputError, match=r"fit\.nc.*no variable 'y'.*/posterior: mu"):
        read_draws(path, "y")


def test_netcdf_keeps_store_and_day(tmp_path):
    days = pd.date_range("2024-01-01", periods=2)
    array = posterior_array(dim="store", coords=IDS) + xr.DataArray([0, 100], {"day": days})
    array.rename("y").to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")

    draws = read_draws(tmp_path / "fit.nc")

    table = pd.DataFrame({"day": ["2024-01-02"], "store": ["b"]})
    np.testing.assert_array_equal(draws.values[draws.positions(table)], VALUES[[1]] + 100)


def test_netcdf_groups_inherit_the_labels_of_the_root(tmp_path):
    array = posterior_array(dim="store", coords=IDS)
    groups = {"/": xr.Dataset(coords={"store": IDS}), "predictions": array.to_dataset()}
    xr.DataTree.from_dict(groups).to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")

    assert read_draws(tmp_path / "fit.nc").labels.tolist() == IDS


def test_chains_are_pooled_from_a_list_a_folder_or_a_glob(tmp_path):
    files = [tmp_path / "chain_1.csv", tmp_path / "chain_2.csv.gz"]
    shutil.copy(STAN_OUTPUT / "sample.csv", files[0])
    files[1].write_bytes(gzip.compress((STAN_OUTPUT / "warmup.csv").read_bytes()))
    (tmp_path / "chain_1-stdout.txt").write_text("Iteration: 1")
    (tmp_path / "profile.csv").write_text("name,thread_id\n")
    expected = np.concatenate([read_stan_csv(file)["y"] for file in files]).T

    for path in [files, tmp_path, str(tmp_path / "chain_*")]:
        np.testing.assert_array_equal(read_draws(path, "y").values, expected)


def test_a_stan_matrix_takes_a_matrix_of_outcomes():
    draws = read_draws(STAN_OUTPUT / "advi.csv", "grid")

    np.testing.assert_array_equal(
        draws.align([[11, 12, 13], [21, 22, 23]], "y"), draws.values[:, 0]
    )


def test_stan_mistakes_are_named(tmp_path):
    for variable in [None, "y_rep"]:
        with pytest.raises(InputError, match=r"advi\.csv.*choices are: mu, y, grid"):
            read_draws(STAN_OUTPUT / "advi.csv", variable)
    (tmp_path / "other.csv").write_text("y.1\n1\n2\n")
    with pytest.raises(InputError, match=r"\(2,\) in .*advi\.csv but \(1,\) in .*other\.csv"):
        read_draws([STAN_OUTPUT / "advi.csv", tmp_path / "other.csv"], "y")


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 8)]
)
def test_a_list_column_holds_a_row_s_draws(stored, kind):
    draws = read_draws(stored({"id": IDS, "y": pa.array(VALUES.tolist(), kind)}))

    np.testing.assert_array_equal(draws.values, VALUES.astype(np.float32), strict=True)
    assert draws.labels.name == "id"
    assert draws.labels.tolist() == IDS


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(10, 13, name="id"), pd.Index(IDS, name="id"), pd.Index([9, 4, 5])]
)
def test_a_pandas_index_labels_the_rows(stored, index):
    for frame in [pd.DataFrame({"y": list(VALUES)}, index), pd.DataFrame(VALUES, index)]:
        draws = read_draws(stored(frame), draw_axis=1)

        np.testing.assert_array_equal(draws.values, VALUES)
        assert (draws.labels.name, draws.labels.tolist()) == (index.name, index.tolist())


def test_ragged_lists_and_nulls_become_nan(stored):
    draws = read_draws(stored({"y": [[1, None, 3], None, [4], []]}))

    nan = np.nan
    np.testing.assert_array_equal(draws.values, [[1, nan, 3], [nan] * 3, [4, nan, nan], [nan] * 3])
    assert draws.labels is None


def test_parts_of_a_table_are_joined_in_their_natural_order(stored, tmp_path):
    for row, part in enumerate([2, 9, 10]):
        stored({"id": [IDS[row]], "y": [VALUES[row]]}, f"part-{part}")

    draws = read_draws(tmp_path)

    np.testing.assert_array_equal(draws.values, VALUES)
    assert draws.labels.tolist() == IDS


def test_uncompressed_ipc_is_mapped_without_a_copy(tmp_path):
    column = pa.FixedSizeListArray.from_arrays(np.arange(100_000.0), 1000)
    feather.write_feather(pa.table({"y": column}), tmp_path / "y.arrow", "uncompressed")

    draws = read_draws(tmp_path / "y.arrow")

    with (tmp_path / "y.arrow").open("r+b") as file:
        file.seek(file.read().index(np.float64(99_999).tobytes()))
        file.write(np.float64(-1).tobytes())
    assert draws.values[-1, -1] == -1


def test_long_form_from_pandas_ignores_other_sampled_columns(stored):
    frame = posterior_array(dim="house", coords=[30, 10, 20]).to_dataframe()
    frame["count"] = np.random.default_rng(0).poisson(5, len(frame))

    for table in [frame, frame.reset_index()]:
        draws = read_draws(stored(table), "y")
        np.testing.assert_array_equal(draws.values, VALUES)
        assert (draws.labels.name, draws.labels.tolist()) == ("house", [30, 10, 20])


def test_long_form_in_any_order_follows_xarray_s_counter(stored):
    frame = posterior_array().to_dataframe().reset_index().sample(frac=1, random_state=0)

    draws = read_draws(stored(frame))

    np.testing.assert_array_equal(draws.values, VALUES)
    assert draws.labels is None


@pytest.fixture
def tidy():
    rows = pd.DataFrame({".row": [1, 2, 3], "id": IDS, "x": [0.5, 0.5, 0.1]})
    frame = rows.merge(pd.DataFrame({".draw": range(1, 9)}), how="cross")
    return frame.assign(**{".chain": np.nan, ".iteration": np.nan, ".prediction": VALUES.ravel()})


def test_long_form_from_tidybayes(stored, tidy):
    draws = read_draws(stored(tidy[:-1]))

    np.testing.assert_array_equal(draws.values.ravel(), [*VALUES.ravel()[:-1], np.nan])
    assert draws.positions(pd.DataFrame({"id": ["a", "007"]})).tolist() == [2, 0]


def test_long_form_with_several_variables_in_one_column(stored, tidy):
    tidy = tidy.rename(columns={".prediction": "y"}).assign(mu=0.0)
    gathered = tidy.melt([".draw", "id"], ["mu", "y"], ".variable", ".value")

    np.testing.assert_array_equal(read_draws(stored(gathered), "y").values, VALUES)


def test_long_form_with_repeated_cells_is_refused(stored, tidy):
    with pytest.raises(InputError, match=r"several values of \.prediction"):
        read_draws(stored(tidy.drop(columns=[".row", "id"])))


def test_wide_form_is_ordered_by_its_subscripts(stored):
    columns = {f"y[{row}]": [row, row + 0.5] for row in sorted(range(1, 12), key=str)}
    columns |= {f"m[{i},{j}]": [10 * i + j] * 2 for j in (1, 2, 3) for i in (1, 2)}
    columns |= {"town[Oslo]": [1, 2], "town[Bern]": [3, 4], "part[7]": [1, 2], "part[3]": [3, 4]}
    path = stored(columns | {".draw": [1, 2], "sigma": [1.0, 1.1]})

    assert read_draws(path, "y").values[:, 0].tolist() == list(range(1, 12))
    assert read_draws(path, "y").labels is None
    assert read_draws(path, "m").values[:, 0].tolist() == [11, 12, 13, 21, 22, 23]
    assert read_draws(path, "town").labels.tolist() == ["Oslo", "Bern"]
    assert read_draws(path, "part").labels.tolist() == [3, 7]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": [1, 2], "mean": [0.5, 0.7]}, "expected a list column"),
        ({"y": [["a", "b"]]}, "must be numbers"),
        ({"y": [[1.0], [2.0]]}, "several draws a row"),
        ({"y": [[1, 2]], "z": [[1, 2]]}, "choices are: y, z"),
        ({"y": pa.array([], pa.list_(pa.float64()))}, "empty"),
    ],
)
def test_a_table_without_draws_is_refused(stored, table, message):
    with pytest.raises(InputError, match=rf"draws\.\w+: .*{message}"):
        read_draws(stored(table))


def test_npy_is_mapped_and_its_orientation_is_never_guessed(tmp_path):
    np.save(tmp_path / "y.npy", VALUES.T)

    bare = read_draws(tmp_path / "y.npy")

    assert isinstance(bare, np.memmap)
    with pytest.raises(InputError, match="draw_axis"):
        as_draws(bare)
    np.testing.assert_array_equal(read_draws(tmp_path / "y.npy", draw_axis=0).values, VALUES)


def test_npy_holding_a_pickle_is_refused(tmp_path):
    np.save(tmp_path / "y.npy", VALUES.astype(object))

    with pytest.raises(InputError, match=r"y\.npy.*Python objects"):
        read_draws(tmp_path / "y.npy")


@pytest.mark.parametrize("suffix", ["nc", "csv", "parquet", "arrow", "npy", "txt"])
@pytest.mark.parametrize("content", [None, b"", b"\xff\x00 not draws"])
def test_missing_and_corrupt_files_are_named(tmp_path, suffix, content):
    path = tmp_path / f"broken.{suffix}"
    if content is not None:
        path.write_bytes(content)

    with pytest.raises(InputError, match=rf"broken\.{suffix}"):
        read_draws(path, "y")


def test_files_cut_in_half_are_named(stored, tmp_path):
    np.save(tmp_path / "y.npy", VALUES)
    netcdf = write_tree(tmp_path / "y.nc", posterior=posterior_array())

    for path in [tmp_path / "y.npy", netcdf, stored({"y": list(VALUES)})]:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(InputError, match=path.name):
            read_draws(path)


def test_files_that_do_not_belong_together_are_refused(tmp_path):
    for name in ["a.npy", "b.npy", "c.csv"]:
        (tmp_path / name).touch()

    with pytest.raises(InputError, match="share one format"):
        read_draws(tmp_path)
    with pytest.raises(InputError, match="come from one file"):
        read_draws(tmp_path / "*.npy")
    with pytest.raises(InputError, match="is for netCDF"):
        read_draws(tmp_path / "c.csv", group="log_likelihood")


def test_a_zarr_store_reads_as_netcdf_does(tmp_path):
    array = posterior_array(dim="house", coords=[30, 10, 20])
    tree = xr.DataTree.from_dict({"predictions": array.to_dataset()})
    tree.to_zarr(tmp_path / "fit.zarr", consolidated=False)

    draws = read_draws(tmp_path / "fit.zarr")

    np.testing.assert_array_equal(draws.values, VALUES)
    assert draws.labels.tolist() == [30, 10, 20]


@pytest.mark.parametrize("index", [None, [0, 1, 2], ["p", "q", "r"]])
def test_coordinates_that_are_no_index_label_the_rows(tmp_path, index):
    coords = {
        "store": ("obs", ["a", "a", "b"]),
        "week": ("obs", [1, 2, 1]),
        "x": ("obs", [0.5] * 3),
    }
    array = posterior_array(dim="obs").drop_vars("obs").assign_coords(coords)
    array = array if index is None else array.assign_coords(obs=index)
    draws = read_draws(write_tree(tmp_path / "fit.nc", predictions=array))
    table = pd.DataFrame({"week": [1, 1, 2], "store": ["b", "a", "a"], "y": [7, 5, 6]})

    for outcomes in [table.set_index(["week", "store"])["y"], table]:
        assert draws.align(outcomes, "outcomes").tolist() == [5, 6, 7]
    assert draws.positions(table, ["store", "week"]).tolist() == [2, 0, 1]
    np.testing.assert_array_equal(draws.align(array[0, 0, ::-1], "outcomes"), VALUES[:, 0])


def test_periods_label_rows_in_a_process_that_has_not_met_one(tmp_path):
    months = pd.period_range("2024-01", periods=3, freq="M", name="month")
    pd.DataFrame({"y": list(VALUES)}, months).to_parquet(tmp_path / "y.parquet")
    program = (
        "import importlib.util as util, sys;"
        "sys.modules['pdt'] = util.module_from_spec(util.find_spec('pdt'));"  # spares torch
        "from pdt.forecasts.draw_files import read_draws; print(*read_draws(sys.argv[1]).labels)"
    )

    shown = subprocess.check_output([sys.executable, "-c", program, tmp_path / "y.parquet"])

    assert shown.split() == [b"2024-01", b"2024-02", b"2024-03"]
    draws = read_draws(tmp_path / "y.parquet")
    for ids in [months, months.astype(str), months.asi8]:
        assert draws.positions(pd.DataFrame({"month": ids[::-1]})).tolist() == [2, 1, 0]


def test_subfolders_are_read_and_partitions_label_their_rows(tmp_path):
    frame = pd.DataFrame({"store": IDS, "y": list(VALUES)})
    frame.to_parquet(tmp_path, partition_cols=["store"])
    (tmp_path / "_SUCCESS").touch()

    draws = read_draws(tmp_path)

    np.testing.assert_array_equal(draws.values[draws.positions(frame)], VALUES)


@pytest.mark.parametrize("name", ["more.orc", "old/more", "_delta_log/0.json"])
def test_no_file_of_a_folder_is_skipped(stored, tmp_path, name):
    stored({"y": list(VALUES)})
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()

    with pytest.raises(InputError, match="Delta" if "delta" in name else name):
        read_draws(tmp_path)


def test_a_folder_with_two_stan_runs_is_refused_unless_its_files_are_listed(tmp_path):
    files = [Path(shutil.copy(STAN_OUTPUT / name, tmp_path)) for name in ["advi.csv", "sample.csv"]]
    counts = [len(read_stan_csv(file)["y"]) for file in files]

    assert read_draws(files, "y").n_draws == sum(counts)
    with pytest.raises(InputError, match="not chains of one run"):
        read_draws(tmp_path, "y")


def test_generated_quantities_are_read_in_place_of_their_fit(tmp_path):
    files = [shutil.copy(STAN_OUTPUT / n, tmp_path) for n in ["advi.csv", "from_advi_gq.csv"]]

    expected = read_stan_csv(Path(files[1]))["y"].T
    np.testing.assert_array_equal(read_draws(tmp_path, "y").values, expected)


def test_an_option_that_cannot_apply_is_refused(stored, tmp_path, tidy):
    np.save(tmp_path / "y.npy", VALUES)
    cases = [
        (tmp_path / "y.npy", {"variable": "y"}),
        (STAN_OUTPUT / "advi.csv", {"variable": "y", "draw_axis": 1}),
        (write_tree(tmp_path / "y.nc", posterior=posterior_array()), {"draw_axis": 2}),
        (stored({"y": list(VALUES)}, "lists"), {"draw_axis": 0}),
        (stored(tidy, "long"), {"draw_axis": 0}),
        (stored({"y[1]": [1, 2], "y[2]": [3, 4]}, "wide"), {"draw_axis": 1}),
        (stored(pd.DataFrame(VALUES), "matrix"), {"variable": "y", "draw_axis": 0}),
    ]

    for path, options in cases:
        with pytest.raises(InputError, match=r"leave (it|that) out"):
            read_draws(path, **options)
