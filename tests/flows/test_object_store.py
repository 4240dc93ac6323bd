"""Inputs, runs and outputs on a real S3 server."""

import json
import os
import time
from datetime import date
from unittest import mock

import pandas as pd
import pytest
from operating import Running, free_port, listens
from pyarrow import fs

import pdt
from pdt.models.cache import cache_folder
from pdt.models.conda import installed
from pdt.pipeline.follow_up import evaluate
from pdt.storage.cleaning import clean
from pdt.storage.location import Location
from pdt.storage.publishing import Output
from pdt.storage.versions import Versions
from pdt.storage.work import DAY
from pdt.tables.listing import one_version, stamps, table_files
from pdt_flows.runtime.server import prefect_server

KEY, SECRET = "pdt-test-key", "pdt-test/secret"
PORTS = [
    f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """Start the server, with a bucket called ``bucket``, and give the options of its URIs."""
    weed = installed("seaweedfs", "4.18", cache_folder("toolchain")) / "bin" / "weed"
    folder, ports = tmp_path_factory.mktemp("s3"), {name: free_port() for name in PORTS}
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "pdt", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    arguments = [
        *("server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-dir=.", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.peers=none"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=50"),
        *("-master.volumeSizeLimitMB=16", *(f"-{name}={port}" for name, port in ports.items())),
    ]
    options = f"?endpoint_override=127.0.0.1:{ports['s3.port']}&scheme=http&region=us-east-1"
    with (
        mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"),
        Running(weed, *arguments, log=folder / "log", cwd=folder) as server,
    ):
        server.until(lambda: listens(ports["s3.port"]))
        bucket = Location.of(f"s3://{KEY}:{SECRET}@bucket{options}&allow_bucket_creation=true")
        bucket.system.create_dir("bucket")
        yield options


@pytest.fixture
def root(options, request):
    return Location.of(f"s3://{KEY}:{SECRET}@bucket/{request.node.name}{options}")


def decisions(*ids):
    return {f"decisions/{i}.parquet": pd.DataFrame({"id": [i]}).to_parquet() for i in ids}


def test_only_the_pointer_publishes_a_version(root, monkeypatch):
    first, second = Output(root, date(2027, 1, 1)), Output(root, date(2027, 1, 2))
    first.publish(decisions(1))
    second.publish(decisions(2, 3, 4, 5))
    states, copy = [], fs.copy_files

    def look_then_copy(*arguments, **systems):
        states.append(pdt.read_decisions(root.uri)["id"].tolist())
        copy(*arguments, **systems)

    monkeypatch.setattr(fs, "copy_files", look_then_copy)
    second.publish(decisions(6, 7))

    assert len(states) >= 3
    assert states == [[1, 2, 3, 4, 5]] * len(states)
    assert pdt.read_decisions(root.uri)["id"].tolist() == [1, 6, 7]


def test_cleaning_keeps_what_is_published(root):
    for day, row in ((1, 1), (2, 2), (2, 3)):
        Output(root, date(2027, 1, day)).publish(decisions(row))
    Output(root).work.put("fits", 1)

    clean(root, before=date(2027, 1, 2))

    assert pdt.read_decisions(root.uri)["id"].tolist() == [3]
    assert sum(info.is_file for info in root.listing(recursive=True).values()) == 2


def test_cleaning_spares_a_version_that_a_job_is_still_writing(root, monkeypatch):
    point_to = Versions.point_to
    Output(root).publish(decisions(1))
    monkeypatch.setattr(Versions, "point_to", lambda *both: (clean(root), point_to(*both)))

    Output(root).publish(decisions(2))

    assert pdt.read_decisions(root.uri)["id"].tolist() == [2]


def test_a_versions_day_of_grace_counts_from_when_it_was_replaced(root, monkeypatch):
    output = Output(root)
    output.publish(decisions(1))
    first = output.current()
    written = max(info.mtime_ns or 0 for info in first.listing(recursive=True).values()) / 1e9
    time.sleep(2)

    monkeypatch.setattr("pdt.storage.work.time", mock.Mock(time=lambda: written + DAY + 0.5))
    for row in (2, 3):
        output.publish(decisions(row))
    assert first.exists()

    monkeypatch.setattr("pdt.storage.work.time", mock.Mock(time=lambda: written + 2 * DAY))
    output.publish(decisions(4))
    assert not first.exists()


def test_an_output_that_was_uploaded_with_its_links_followed_is_read_and_published_to(
    root, tmp_path
):
    Output(Location.of(tmp_path)).publish(decisions(1))
    for name, info in Location.of(tmp_path).listing(recursive=True).items():
        if info.is_file:
            Location.of(info.path).copy_to(root / name)

    clean(root)
    assert pdt.read_decisions(root.uri)["id"].tolist() == [1]

    Output(root).publish(decisions(2))
    assert pdt.read_decisions(root.uri)["id"].tolist() == [2]


def test_a_file_that_is_replaced_at_once_by_one_of_its_size_is_noticed(root):
    (file := root / "a.csv").write_bytes(b"id\n1\n")
    before = stamps([file])

    with pytest.raises(pdt.InputError, match=r"a\.csv was changed"), one_version(root):
        file.write_bytes(b"id\n2\n")
    assert stamps([file]) != before


def test_a_path_inside_a_delta_table_is_refused(root):
    for name in ("day=1/a.parquet", "_delta_log/0.json"):
        (root / name).write_bytes(b"0")

    for rows in (root, root / "day=1", root / "day=1/a.parquet"):
        with pytest.raises(pdt.InputError, match="Delta"):
            table_files(rows)


def test_a_wrong_key_is_a_clear_failure_that_does_not_repeat_it(options, job, pdt_command):
    out = f"s3://{KEY}:hush-hush@bucket/run{options}"

    done = pdt_command("run", job.config, "--out", out, ok=False)

    assert "bucket" in done.stderr
    assert "hush" not in done.stdout + done.stderr


def test_a_scheduled_date_runs_from_store_to_store_and_leaks_no_key(
    root, options, job, trained_job, pdt_command, tmp_path
):
    Location.of(job.folder / "table.csv").copy_to(root / "table.csv")
    (job.folder / "table.csv").unlink()
    table, out = (
        f"s3://{KEY}:{SECRET}@{root.path}/{name}{options}" for name in ("table.csv", "out")
    )
    with job.config.open("a") as config:
        config.write(f"schedule: {{score: {{cron: '0 4 * * *', rows: '{table}'}}}}")
    no_keys = {name: "" for name in os.environ if name.startswith("PDT_KEYS")}

    with prefect_server(tmp_path / "prefect") as ready:
        ready()
        arguments = ["--out", out, "--date", "2027-01-31", "--set", f"data.path={table}"]
        done = pdt_command("serve", job.config, *arguments, env=no_keys)

    run = (root / "out/runs/run_date=2027-01-31").uri
    pd.testing.assert_frame_equal(pdt.read_decisions(run), pdt.read_decisions(trained_job.run))
    assert evaluate(out, table).overall.n_rows == 1200
    stored = [root / name for name, info in root.listing(recursive=True).items() if info.is_file]
    recorded = b"".join(file.read_bytes() for file in (tmp_path / "prefect").glob("prefect.db*"))
    assert b"data.path=s3://bucket" in recorded
    for text in (recorded, (done.stdout + done.stderr).encode(), *map(Location.read_bytes, stored)):
        assert b"pdt-test" not in text


@pytest.mark.slow
def test_run_and_score_take_keys_from_the_environment(root, job, pdt_command, tmp_path):
    env = {name: "" for name in os.environ if name.startswith("PDT_KEYS")}
    env |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    run, rows, out = (root / name for name in ("run", "rows", "out"))
    Location.of(job.folder / "table.csv").copy_to(rows / "region=007" / "a b.csv")

    for _ in range(2):
        pdt_command("run", job.config, "--out", run.uri, "--set", "method=quantile", env=env)
    pdt_command("score", run.uri, rows.uri, "--out", out.uri, env=env)

    assert job.n_fits == 1
    assert pdt.read_decisions(out.uri)["region"].tolist() == ["007"] * 1200
