"""Which files are a table's rows."""

import os
import shutil

import pandas as pd
import pytest

import pdt
from pdt.storage.location import Location
from pdt.tables import folders
from pdt.tables.listing import one_version


def write(path, *ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = pd.DataFrame({"id": list(ids)})
    (rows.to_csv if ".csv" in path.name else rows.to_parquet)(path, index=False)
    return path


def read(path):
    return folders.read_rows(Location.of(path))["id"].to_pylist()


@pytest.fixture
def rows(tmp_path):
    return write(tmp_path / "rows" / "a.parquet", "a").parent


def test_every_file_that_is_not_hidden_is_read(rows, tmp_path):
    write(rows / "b.parquet.gzip", "b")
    write(rows / "c.csv.bz2", "c")
    (rows / "d").symlink_to(write(tmp_path / "elsewhere" / "d.csv", "d").parent)
    (rows / "e.csv").symlink_to(write(tmp_path / "e.csv", "e"))
    for name in ("_SUCCESS", ".a.parquet.crc", "_old/a.parquet"):
        write(rows / name, "hidden")
    (rows / ".lock").symlink_to("nowhere")

    assert read(rows) == list("abcde")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("b.xlsx", lambda path: path.touch(), "is unknown"),
        ("b.parquet.tmp", lambda path: path.touch(), "is unknown"),
        ("b.parquet", lambda path: path.symlink_to("nowhere"), "link to nothing"),
        ("day=2", lambda path: path.symlink_to("unmounted/day=2"), "link to nothing"),
        ("b.csv", os.mkfifo, "no ordinary file"),
        ("loop", lambda path: path.symlink_to("."), "a folder that holds it"),
        ("latest.parquet", lambda path: path.symlink_to("a.parquet"), "are one file"),
    ],
)
def test_any_other_is_refused_by_name(rows, name, make, cause):
    make(rows / name)

    with pytest.raises(pdt.InputError, match=f"{name} .*{cause}"):
        read(rows)


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/00000000000000000000.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/00001-0e5c7b1a-9f1c-4d1e-8a55-3f2a7c9d0b11.metadata.json"),
        ("Iceberg", "metadata/v2.metadata.json"),
        ("Paimon", "snapshot/snapshot-1"),
        ("Spark streaming", "_spark_metadata/0"),
    ],
)
def test_a_table_with_a_log_is_refused_from_above_from_inside_and_through_links(
    tmp_path, kind, log
):
    table = tmp_path / "lake" / "table"
    file = write(table / "data" / "day=1" / "part-0.parquet", 1)
    write(table / log)
    (links := tmp_path / "links").mkdir()
    (links / "part.parquet").symlink_to(file)

    for path in (table.parent, table, file.parent, file, links):
        with pytest.raises(pdt.InputError, match=rf"lake/table is a table with a log \({kind}\)"):
            read(path)


def test_a_log_in_a_neighbouring_folder_or_a_folder_called_metadata_is_no_matter(rows, tmp_path):
    write(tmp_path / "table" / "_delta_log" / "0.json")
    write(tmp_path / "metadata" / "sales.metadata.json")

    assert read(rows) == ["a"]


def rewrite_unnoticed(rows):
    """As ``cp -p`` does, with a file of the same size and time."""
    before = (rows / "a.parquet").stat()
    while write(rows / "a.parquet", "z").stat().st_ctime_ns == before.st_ctime_ns:
        pass
    os.utime(rows / "a.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (rows / "a.parquet").stat().st_size == before.st_size


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (rewrite_unnoticed, "a.parquet was changed"),
        (lambda rows: write(rows / "b.csv", "b"), "b.csv was added"),
        (shutil.rmtree, "a.parquet was removed"),
    ],
)
def test_a_change_while_reading_is_named(rows, change, cause):
    with pytest.raises(pdt.InputError, match=cause), one_version(Location.of(rows)):
        change(rows)


def test_outcomes_are_read_from_one_version(rows, monkeypatch):
    def change_then_read(piece, *arguments, read_piece=folders.read_piece, **options):
        (rows / "a.parquet").write_bytes(b"half written")
        return read_piece(piece, *arguments, **options)

    monkeypatch.setattr(folders, "read_piece", change_then_read)

    with pytest.raises(pdt.InputError, match=r"a\.parquet was changed while"):
        read(rows)
