import os
import pickle
from unittest import mock

import pytest

from pdt import InputError
from pdt.storage.access_keys import keys_for, take_keys
from pdt.storage.location import Location

SERVER = "?endpoint_override=127.0.0.1:9000&region=us-east-1"


@pytest.fixture(autouse=True)
def _own_environment():
    with mock.patch.dict(os.environ):
        yield


def test_paths_are_relative_to_their_base(tmp_path):
    expected = Location(str(tmp_path / "my data.csv"))

    assert Location.of("../my data.csv", tmp_path / "job") == expected
    assert Location.of((tmp_path / "my data.csv").as_uri()) == expected


def test_a_uri_keeps_its_options_and_odd_names():
    place = Location.of(f"s3://bucket/a%20b/{SERVER}") / "run_date=2027-01-31" / "50%?.csv"

    assert str(place) == "s3://bucket/a b/run_date=2027-01-31/50%?.csv"
    assert place.uri.endswith(SERVER)
    assert Location.of(place.uri) == place


@pytest.mark.parametrize("secret", ["hush/hush+", "hush%2Fhush%2B"])
def test_keys_leave_the_text_but_stay_known(secret):
    place = Location.of(f"s3://name:{secret}@bucket/rows{SERVER}")

    assert place == Location.of(f"s3://bucket/rows{SERVER}")
    assert "hush" not in f"{place} {place!r} {place.uri}"
    assert keys_for("bucket") == "name:hush%2Fhush%2B"
    assert keys_for("another") == ""


def test_keys_go_with_a_location_to_another_process():
    with mock.patch.dict(os.environ):
        sent = pickle.dumps(Location.of("s3://name:hush@bucket/rows"))
    assert keys_for("bucket") == ""

    assert pickle.loads(sent) == Location.of("s3://bucket/rows")
    assert keys_for("bucket") == "name:hush"


def test_keys_are_taken_from_within_longer_text():
    assert take_keys("data.path=s3://a:hush@b/me@home.csv") == "data.path=s3://b/me@home.csv"


def test_other_credentials_are_refused_without_being_repeated():
    with pytest.raises(InputError, match="credentials") as refusal:
        Location.of("gs://name:hush@bucket/rows")
    assert "hush" not in str(refusal.value)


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
