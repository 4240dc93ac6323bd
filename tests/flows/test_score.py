"""The scoring flow, called in process on one server and cluster."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from gaussian import gaussian_rows
from pyarrow import dataset, feather, parquet

import pdt
from pdt.storage.location import Location
from pdt.tables.pieces import CHUNK_ROWS
from pdt.tables.shards import find_files, plan_shards
from pdt_flows.score import score

pytestmark = pytest.mark.usefixtures("services")


@pytest.fixture
def scored(trained_job, tmp_path):
    def run(rows, **options):
        return score(str(trained_job.run), str(rows), str(tmp_path / "out"), **options)

    return run


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "csv"])
def test_a_large_file_is_split_and_decided_as_in_process(
    suffix, scored, rows, trained_job, tmp_path
):
    table, path = rows(2 * CHUNK_ROWS + 5, seed=1).drop(columns="y"), tmp_path / f"rows.{suffix}"
    {"parquet": table.to_parquet, "arrow": table.to_feather}.get(
        suffix, lambda path: table.assign(note="-" * 20).to_csv(path, index=False)
    )(path)

    manifest = scored(path, keep=["shop"])

    decisions = pd.read_parquet(tmp_path / "out" / "decisions")
    expected = pdt.load_run(trained_job.run).decide(table)
    assert (manifest.shards, manifest.rows, manifest.decided) == (3, len(table), len(table))
    assert decisions[["id", "shop"]].equals(table[["id", "shop"]])
    # Workers multiply matrices on one thread and this process on several, which rounds otherwise.
    np.testing.assert_allclose(decisions["decision"], expected["decision"], rtol=0, atol=1e-12)


def test_tiny_files_are_batched_and_partitions_are_kept_as_typed(scored, rows, tmp_path):
    table = rows(3000)
    for (shop, number), part in table.groupby(["shop", table.index // 30]):
        (folder := tmp_path / "rows" / f"shop={shop}").mkdir(parents=True, exist_ok=True)
        part[["id", "x"]].to_parquet(folder / f"{number}.parquet", index=False)
    (tmp_path / "rows" / "_SUCCESS").touch()

    manifest = scored(tmp_path / "rows")

    decisions = pdt.read_decisions(tmp_path / "out").sort_values("id")
    assert manifest.shards <= 4
    assert decisions["shop"].tolist() == table["shop"].tolist()
    assert len(pd.read_parquet(tmp_path / "out" / "decisions")) == 3000


def test_rows_that_fail_or_drift_are_counted_and_the_job_goes_on(scored, tmp_path):
    pd.DataFrame({"id": [7, 8, 9], "x": [0, None, 1000]}).to_parquet(tmp_path / "rows.parquet")

    scored(tmp_path / "rows.parquet", file_format="arrow")

    decisions = dataset.dataset(tmp_path / "out" / "decisions", format="ipc").to_table()
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert decisions["id"].to_pylist() == [7, 8, 9]
    assert decisions["decision"].is_null().to_pylist() == [False, True, False]
    assert decisions["drifted"].to_pylist() == [False, False, True]
    assert (manifest["statuses"], manifest["drifted"]) == ({"ok": 2, "missing x": 1}, 1)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (pd.DataFrame({"id": ["b", "c"], "x": np.nan}), "only 1 of 3 rows"),
        (pd.DataFrame({"x": [0.5]}), "b.parquet has no column 'id'"),
        (pd.DataFrame({"id": [1], "x": [0.5]}), "differ in their types"),
        (pd.DataFrame({"id": ["a"], "x": [0.7]}), "b.parquet both have id a"),
        (b"PAR1 cut off", "b.parquet cannot be read"),
    ],
)
def test_a_bad_file_fails_the_job_by_name_and_publishes_nothing(second, cause, scored, tmp_path):
    (folder := tmp_path / "rows").mkdir()
    pd.DataFrame({"id": ["a"], "x": [0.5]}).to_parquet(folder / "a.parquet")
    (folder / "b.parquet").write_bytes(second if isinstance(second, bytes) else second.to_parquet())

    with pytest.raises(ValueError, match=cause):
        scored(folder)

    assert not (tmp_path / "out" / "decisions").exists()


@pytest.mark.parametrize("n_rows", [9, 8 * CHUNK_ROWS], ids=["small", "split"])
def test_a_row_of_totals_is_refused(scored, tmp_path, n_rows):
    lines = "".join(f"shop {i};0,5\n" for i in range(n_rows))
    (tmp_path / "rows.csv").write_text(f"id;x\n{lines}All;{n_rows / 2}\n".replace(".", ","))

    with pytest.raises(pdt.InputError, match=r"rows\.csv ends in a row of totals"):
        scored(tmp_path / "rows.csv")


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather])
def test_a_saved_maker_scores_a_list_column_of_draws(write, tmp_path):
    made = gaussian_rows(5000, 0, shift=1, n_draws=100)
    maker = pdt.fit(made.draws[:300], made.outcomes[:300], pdt.TiltedLoss(0.9), draw_axis=1)
    maker.save(tmp_path / "maker")
    path = tmp_path / ("rows.parquet" if write is parquet.write_table else "rows.arrow")

    def run(draws):
        write(pa.table({"row": range(5000), "y_rep": [None, *draws[1:]]}), path)
        score(str(tmp_path / "maker"), str(path), str(tmp_path / "out"))

    run(made.draws)
    with pytest.raises(ValueError, match=r"trained on 100 draws .* got 10"):
        run(made.draws[:, :10])

    decisions = pd.read_parquet(tmp_path / "out" / "decisions")
    assert decisions["status"][0] == "no usable draws"
    assert decisions["decision"][1:].to_numpy() == pytest.approx(
        maker.decide(made.draws[1:], draw_axis=1)
    )


def test_the_command_counts_the_rows_and_never_replaces_a_run(trained_job, tmp_path, pdt_command):
    rows = trained_job.folder / "table.csv"

    done = pdt_command("score", trained_job.run, rows, "--out", tmp_path)
    refused = pdt_command("score", trained_job.run, rows, "--out", trained_job.run, ok=False)

    assert "Decided 1,200 of 1,200 rows" in done.stdout
    assert "holds a trained run" in refused.stderr


def test_a_small_command_publishes_what_the_flow_does(trained_job, rows, tmp_path, pdt_command):
    rows(CHUNK_ROWS + 2000).to_parquet(tmp_path / "rows.parquet")
    arguments = "score", trained_job.run, tmp_path / "rows.parquet", "--keep", "shop"

    # The first finds this module's server in the environment.
    flow = pdt_command(*arguments, "--out", tmp_path / "flow")
    here = pdt_command(*arguments, "--out", tmp_path / "here", env={"PREFECT_API_URL": ""})

    assert ["Start Prefect" in done.stderr for done in (flow, here)] == [True, False]
    assert pdt.read_decisions(tmp_path / "here").equals(pdt.read_decisions(tmp_path / "flow"))


def test_scoring_needs_no_gpu_though_the_config_trains_on_one(scored, trained_job):
    manifest = scored(trained_job.folder / "table.csv", overrides=["device=cuda"])

    assert manifest.decided == 1200


def test_stored_draws_are_cut_only_where_a_row_group_ends(tmp_path):
    table = pa.table({"row": np.random.default_rng(0).random(150_000)})
    parquet.write_table(table, tmp_path / "rows.parquet", row_group_size=20_000)

    shards = plan_shards(find_files(Location.of(tmp_path)), whole_groups=True)

    cuts = [(piece.start, piece.stop) for shard in shards for piece in shard.pieces]
    assert cuts == [(0, 40_000), (40_000, 80_000), (80_000, 120_000), (120_000, 150_000)]
