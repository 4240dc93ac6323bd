"""A job decides the rows that it was given, once each and from one version, or it fails."""

import json
import os
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet
from scipy import stats

import pdt
from pdt.pipeline import checks, score, shard
from pdt.pipeline.run import Run
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import Output
from pdt.tables import pieces, shards
from pdt.tables.folders import read_rows
from pdt_flows import small_jobs, summaries
from pdt_flows.config import JobConfig
from pdt_flows.scorers import find_scorer

V1 = Path(__file__).parents[1] / "stored" / "v1"
RADON, MAKER, POLICY = V1 / "run", V1 / "maker", V1 / "outputs" / "policy-run"


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """Score the folder ``rows`` into ``out`` in this process, with a shard for each file."""
    monkeypatch.setattr(small_jobs, "configured_server", lambda: "")
    monkeypatch.setattr(small_jobs, "MOST_SECONDS", 1000)
    monkeypatch.setattr(shards, "FILE_OVERHEAD_ROWS", 10**6)

    def run(model=RADON, day=None, keep=()):
        places = Location.of(model), Location.of(tmp_path / "rows")
        output = Output(Location.of(tmp_path / "out"), day)
        scorer = find_scorer(*places, output, keep)
        return small_jobs.score_if_small(JobConfig(), scorer, *places, output, "parquet")

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, table):
        (path := tmp_path / "rows" / name).parent.mkdir(parents=True, exist_ok=True)
        (table.to_csv if name.endswith(".csv") else table.to_parquet)(path, index=False)

    return write


@pytest.fixture
def published(tmp_path):
    return lambda: pdt.read_decisions(tmp_path / "out")


def houses(ids):
    return pd.DataFrame({"house": ids, "county": "ANOKA", "floor": 0, "log_uranium": -0.8})


def with_draws(**columns):
    table = pd.DataFrame(columns)
    return table.assign(draws=[np.linspace(-1, 1, 200)] * len(table))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_no_rows_fail_the_job_and_keep_the_last_result(scored, write, published, name):
    write(name, houses([1, 2]))
    scored()
    write(name, houses([1, 2])[:0])

    with pytest.raises(pdt.InputError, match="holds no rows"):
        scored()
    assert len(published()) == 2


@pytest.mark.parametrize(
    ("name", "ids", "places"),
    [
        ("a.parquet", [1, 2, 3, 2], r"row 2 of \S+a.parquet and row 4 of \S+a.parquet"),
        ("b.parquet", [4, 5, 2], r"row 2 of \S+a.parquet and row 3 of \S+b.parquet"),
        ("b.parquet", np.int32([2]), r"row 2 of \S+a.parquet and row 1 of \S+b.parquet"),
        ("b.csv", [2], r"row 2 of \S+a.parquet and row 1 of \S+b.csv"),
        ("day=2/a.parquet", [2], r"row 2 of \S+rows/a.parquet and row 1 of \S+day=2/a.parquet"),
    ],
)
def test_an_id_twice_is_named_and_refused(scored, write, published, name, ids, places):
    write("a.parquet", houses([1, 2, 3]))
    scored()
    write(name, houses(ids))

    for _ in ("with new shards", "with reused ones"):
        with pytest.raises(pdt.InputError, match=f"{places} both have house 2"):
            scored()
    assert published()["house"].tolist() == [1, 2, 3]


def test_ids_that_only_share_a_hash_are_not_refused(scored, write, monkeypatch):
    for module in (shard, checks):
        monkeypatch.setattr(module, "hash_rows", lambda ids: np.zeros(len(ids), np.uint64))
    write("a.parquet", houses(["7", "007"]))

    assert scored().decided == 2


def test_csv_beside_parquet_gives_ids_as_text(scored, write, published):
    write("a.parquet", houses([1, 2]))
    write("b.csv", houses([3]))

    scored()

    assert published()["house"].tolist() == ["1", "2", "3"]


def test_files_whose_ids_differ_in_type_are_named(scored, write):
    write("a.parquet", houses([1]))
    write("b.parquet", houses([2.5]))

    with pytest.raises(pdt.InputError, match=r"a.parquet gives \(house: int64.* b.parquet gives"):
        scored()


def test_a_makers_copied_columns_are_its_ids_with_their_partitions(scored, write):
    for store in ("north", "south"):
        write(f"store={store}/a.parquet", with_draws(item=[1, 2]))
    assert scored(MAKER).decided == 4

    write("store=south/b.parquet", with_draws(item=[2]))
    with pytest.raises(pdt.InputError, match="both have item 2, store south"):
        scored(MAKER)


def test_a_maker_refuses_a_file_that_is_given_three_times(scored, write):
    for name in "abc":
        write(f"{name}.parquet", with_draws(item=[1, 2]))

    with pytest.raises(pdt.InputError, match=r"4 of 6.*add a column that tells them apart"):
        scored(MAKER)


def test_a_maker_may_copy_amounts_that_name_no_row(scored, write):
    write("a.parquet", with_draws(price=[1.5, 2, 3, 4, 5, 5]))

    assert scored(MAKER).decided == 6


def test_a_policy_with_no_ids_decides_equal_observations(scored, write, published, tmp_path):
    run = pdt.load_run(POLICY)
    saved.save(replace(run, columns=replace(run.columns, ids=(), keep=())), tmp_path / "policy")
    write("a.parquet", pd.DataFrame(dict.fromkeys(run.required, (0.0, 0.0, 1e6))))

    assert scored(tmp_path / "policy").rows == 3
    assert published()["drifted"].tolist() == published()["unfamiliar"].tolist()
    assert published()["drifted"].tolist() == [False, False, True]


def test_a_file_replaced_midway_fails_the_job_and_spoils_no_later_one(
    scored, write, published, monkeypatch
):
    def replace_then_score(*arguments):
        write("a.parquet", houses([3, 4, 5]))
        return shard.score_shard(*arguments)

    write("a.parquet", houses([1, 2]))
    with monkeypatch.context() as patch:
        patch.setattr(score, "score_shard", replace_then_score)
        with pytest.raises(pdt.InputError, match=r"a\.parquet was changed while"):
            scored()

    write("a.parquet", houses([1, 2]))
    assert scored().reused_shards == 0
    assert published()["house"].tolist() == [1, 2]


def stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=3)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_polars_files_read_as_pandas_files_do(
    scored, write, published, tmp_path, monkeypatch, writer, many
):
    table = with_draws(id=["a", "an id of over twelve bytes", None], shop=["x", "y", "x"])
    write("a.parquet", table)
    scored(MAKER)
    expected = published()
    (tmp_path / "rows/a.parquet").unlink()
    frame = pl.from_pandas(table).cast({"id": pl.Categorical})
    getattr(frame, writer)(tmp_path / "rows" / ("a.parquet" if "parq" in writer else "a.arrow"))
    if many:  # more categories than a chunk has rows
        monkeypatch.setattr(pieces, "CHUNK_ROWS", 1)

    scored(MAKER)

    pd.testing.assert_frame_equal(published(), expected)


def test_a_stream_is_copied_to_be_cut_and_refused_if_it_is_cut_off(tmp_path):
    stream(pa.table({"id": range(8)}), path := tmp_path / "a.arrow")
    [piece] = shards.find_files(Location.of(path))
    pieces.copy_csv(piece, copy := Location.of(tmp_path / "copy.parquet"), ())
    path.write_bytes(path.read_bytes()[:-8])

    assert not piece.can_be_cut
    assert read_rows(copy)["id"].to_pylist() == list(range(8))
    with pytest.raises(pdt.InputError, match=r"a\.arrow cannot be read: the stream is cut off"):
        read_rows(piece.file)


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather, stream])
@pytest.mark.parametrize("index", [pd.RangeIndex(10, 30, 2), pd.Index(range(10)) ** 2])
def test_an_id_may_be_a_pandas_index(scored, published, tmp_path, save, index):
    rows = houses(index).drop(columns="house").set_axis(index.rename("house"))
    (tmp_path / "rows").mkdir()
    path = tmp_path / "rows" / ("a.parquet" if save is parquet.write_table else "a.arrow")
    save(pa.Table.from_pandas(rows), path)
    middle = pieces.Piece(Location.of(path), "", 3, start=4, stop=7)

    scored()

    assert published()["house"].tolist() == index.tolist()
    [chunk] = pieces.read_piece(middle, ["house"], everything=False)
    assert chunk["house"].to_pylist() == index[4:7].tolist()


@pytest.mark.parametrize("days", [[None], [date(2027, 1, 1), date(2027, 1, 2)]])
def test_a_null_partition_opens_in_pandas_and_polars(scored, write, published, tmp_path, days):
    write("shop=007/a.parquet", houses([1]))
    write("shop=__HIVE_DEFAULT_PARTITION__/a.parquet", houses([2]))
    for day in days:
        scored(day=day)

    folder = tmp_path / "out" / "decisions"
    for table in (published(), pl.read_parquet(folder).to_pandas()):
        assert table["shop"].isna().tolist() == (table["house"] == 2).tolist()
    shops = pd.read_parquet(folder).groupby("house")["shop"].first().astype("string")
    assert shops.fillna("null").tolist() == ["007", "" if days[0] else "null"]


def summary(manifest, tmp_path):
    stored = json.loads((tmp_path / "out" / "manifest.json").read_text())
    return summaries.of_scoring(manifest, Output(Location.of(tmp_path / "out"))), stored


def test_drifted_rows_are_marked_and_the_first_few_are_named(scored, write, published, tmp_path):
    rows = with_draws(id=range(1, 9))
    rows["draws"] = [
        stats.norm.ppf(np.linspace(0.01, 0.99, 200)) + 1000 * (i > 0) for i in range(8)
    ]
    write("a.parquet", rows[:3])
    write("b.parquet", rows[3:])

    text, manifest = summary(scored(MAKER), tmp_path)

    assert published()["drifted"].tolist() == [False] + [True] * 7
    assert manifest["drifted_ids"] == [{"id": i} for i in range(2, 7)]
    assert "7 show drift" in text
    assert "id 2" in text


def test_a_runs_warnings_and_code_are_named(scored, write, tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "warnings", property(lambda _: ("high k",), lambda *_: None), False)
    write("a.parquet", houses([1]))

    text, manifest = summary(scored(), tmp_path)

    assert (manifest["warnings"], manifest["code"]) == (["high k"], ["model.stan", "predict.py"])
    assert "Warning: high k" in text
    assert "model.stan, predict.py" in text


def test_dates_with_and_without_the_drifted_column_are_read_and_judged(
    scored, write, published, tmp_path
):
    old = pdt.read_decisions(shutil.copytree(V1 / "outputs/nightly", tmp_path / "out", True))
    run = V1 / "outputs/nightly/runs/run_date=2026-03-02"
    ids = list(pdt.load_run(run).columns.ids)
    write("a.csv", old[-6:].assign(date="2026-03-05")[ids].assign(x=0.0, margin=2))

    scored(run, date(2026, 3, 5), ["margin"])

    assert published()["drifted"].isna().tolist() == [True] * len(old) + [False] * 6
    assert len(pd.read_parquet(tmp_path / "out" / "decisions")) == len(old) + 6
    assert pdt.evaluate(tmp_path / "out", published()[ids].assign(y=9)).overall.n_rows == 24


def test_all_that_a_name_leads_to_is_on_the_disk_before_the_name(
    scored, write, tmp_path, monkeypatch
):
    """A power cut keeps a file's content, or a folder's names, only as of their last fsync."""
    on_disk, commits, fsync, rename = {}, [], os.fsync, Path.replace

    def record(descriptor):
        is_folder = os.path.isdir(descriptor)  # noqa: PTH112
        names = set(os.listdir(descriptor)) if is_folder else set()  # noqa: PTH208
        fsync(descriptor)
        on_disk.setdefault(os.fstat(descriptor).st_ino, set()).update(names)

    def is_safe(path):
        named = path == tmp_path or path.name in on_disk.get(path.parent.stat().st_ino, ())
        return named and path.stat().st_ino in on_disk

    def check_then_rename(partial, target):
        if target.name in ("undated", saved.INDEX) and "versions" not in target.parts:
            folder = partial.resolve() if partial.is_symlink() else target.parent
            needed = [*folder.rglob("[!.]*"), *(p for p in folder.parents if tmp_path in p.parents)]
            commits.append(all(map(is_safe, needed)))
        return rename(partial, target)

    write("shop=1/a.parquet", houses([1, 2]))
    monkeypatch.setattr(os, "fsync", record)
    monkeypatch.setattr(Path, "replace", check_then_rename)

    scored()
    pdt.load(MAKER).save(tmp_path / "maker")

    assert commits == [True] * 5  # the scorer, the shard, the pointer, its record, and the maker
    assert is_safe(tmp_path / "maker" / saved.INDEX)
    assert is_safe(tmp_path / "out/.pdt/current/undated")
