from urllib.parse import unquote

import pytest
from pyarrow import fs

from pdt import InputError
from pdt.storage.location import Location

SERVER = "?endpoint_override=127.0.0.1:9000&region=us-east-1"
NO_LOGIN = "?credential_kind=anonymous"  # so that pyarrow looks for none


def test_paths_are_relative_to_their_base(tmp_path):
    expected = Location(str(tmp_path / "my data.csv"))

    assert Location.of("../my data.csv", tmp_path / "job") == expected
    assert Location.of((tmp_path / "my data.csv").as_uri()) == expected


def test_a_uri_keeps_its_options_and_odd_names():
    place = Location.of(f"s3://bucket/a%20b/{SERVER}") / "run_date=2027-01-31" / "50%?.csv"

    assert str(place) == "s3://bucket/a b/run_date=2027-01-31/50%?.csv"
    assert place.uri.endswith(SERVER)
    assert Location.of(place.uri) == place


@pytest.mark.parametrize(
    "uri",
    [
        f"abfss://box@account.dfs.core.windows.net/run{NO_LOGIN}",
        f"abfss://box@account.dfs.core.windows.net{NO_LOGIN}",
        f"abfs://account.blob.core.windows.net/box/a%20run{NO_LOGIN}",
        f"abfs://account@127.0.0.1:10000/box/run{NO_LOGIN}",
        f"abfs://account@box/run{NO_LOGIN}",
        "gs://anonymous@bucket",
        "gs://anonymous@bucket/run/me@home",
    ],
)
def test_the_path_is_pyarrows_own(uri):
    place = Location.of(uri)

    assert place.path == fs.FileSystem.from_uri(uri)[1].rstrip("/")
    assert Location.of((place / "a b").uri) == place / "a b"
    assert str(place) == unquote(uri.removesuffix(NO_LOGIN))


@pytest.mark.parametrize("server", ["hdfs://host:8020", "hdfs://me@host:8020", "viewfs://cluster"])
def test_a_hadoop_path_starts_at_the_servers_root(server):
    place = Location.of(f"{server}/run/me@home")

    assert (place.path, place.store) == ("/run/me@home", server)
    assert place.uri == f"{server}/run/me%40home"


def test_a_server_in_place_of_the_bucket_is_refused():
    with pytest.raises(InputError, match="endpoint_override"):
        Location.of("s3://127.0.0.1:9000/bucket")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    place = Location.of(tmp_path / "file")
    place.write_bytes(b"old")

    def fail_halfway():
        with place.writing() as partial:
            partial.write_bytes(b"ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert place.read_bytes() == b"old"
    assert list(place.parent.listing()) == ["file"]


def test_removing_a_link_spares_its_target(tmp_path):
    Location.of(tmp_path / "theirs" / "file").write_bytes(b"")
    (tmp_path / "link").symlink_to(tmp_path / "theirs")

    Location.of(tmp_path / "link").remove()

    assert list(Location.of(tmp_path).listing(recursive=True)) == ["theirs", "theirs/file"]
