import os
import pickle
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest

from pdt import InputError
from pdt.storage.access_keys import take_keys, with_keys
from pdt.storage.location import Location

BOX = "abfss://box@account.dfs.core.windows.net"
SIGNED = "sv=2024-11-04&spr=https,http&sig=hush%2Bhush%3D"


@pytest.fixture(autouse=True)
def _own_environment():
    with mock.patch.dict(os.environ):
        yield


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("s3://name:hush/hush+@bucket/rows?region=eu", "s3://bucket/rows?region=eu"),
        ("s3://name:12/hush@hush@bucket/rows", "s3://bucket/rows"),
        (f"{BOX}/my rows?{SIGNED}", f"{BOX}/my rows"),
        (f"{BOX}?sig=hush&enable_tls=1", f"{BOX}?enable_tls=1"),
        (f"{BOX}/rows?client_id=me&client_secret=hush", f"{BOX}/rows?client_id=me"),
        ("abfs://account:hush/hush==@box/rows", "abfs://account@box/rows"),
        ("fsspec+sftp://me:hush@host:22/rows", "fsspec+sftp://me@host:22/rows"),
    ],
)
def test_secrets_leave_the_text(given, shown):
    place = Location.of(given)

    assert take_keys(f"data.path={given}") == f"data.path={shown}"
    assert take_keys(f"[{given},{given}, '{given}']") == f"[{shown},{shown}, '{shown}']"
    assert place == Location.of(shown)
    assert "hush" not in f"{place} {place!r} {place.uri}"


@pytest.mark.parametrize(
    "text", ["s3://b/me@home.csv?scheme=http", "hdfs://host:8020/me@home", "a:b@c?sig=1", BOX]
)
def test_other_text_stays(text):
    assert take_keys(text) == text


@pytest.mark.parametrize("secret", ["hush/hush+", "hush%2Fhush%2B"])
def test_a_login_holds_for_its_bucket_alone(secret):
    take_keys(f"s3://name:{secret}@bucket/rows")

    assert with_keys("s3://bucket", "/run") == "s3://name:hush%2Fhush%2B@bucket/"
    assert with_keys("s3://another", "/run") == "s3://another/"


def test_each_path_keeps_its_own_signature():
    take_keys(f"{BOX}/in/{{date}}.csv?sp=r&sig=one {BOX}/out?sp=rw&sig=two {BOX}/out/x?sig=three")

    paths = ["/in/2027-01-31.csv", "/out", "/out/a/b", "/out/x", "/outside"]
    assert [urlsplit(with_keys(BOX, path)).query for path in paths] == [
        *("sp=r&sig=one", "sp=rw&sig=two", "sp=rw&sig=two", "sig=three", ""),
    ]


def test_keys_go_with_a_location_to_another_process():
    with mock.patch.dict(os.environ):
        sent = pickle.dumps(Location.of("s3://name:hush@bucket/rows"))
    assert "hush" not in with_keys("s3://bucket", "/rows")

    assert pickle.loads(sent) == Location.of("s3://bucket/rows")
    assert with_keys("s3://bucket", "/rows") == "s3://name:hush@bucket/"


def test_a_login_that_the_store_does_not_take_is_refused_without_being_repeated():
    with pytest.raises(InputError, match="cannot be opened") as refusal:
        Location.of("gs://anonymous:hush@bucket/rows").system  # noqa: B018
    assert "hush" not in str(refusal.value)


def test_a_signature_reaches_the_store_but_not_the_error():
    class Refuse(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(parse_qs(urlsplit(self.path).query))
            self.send_error(403)

        do_GET = do_HEAD  # noqa: N815

    asked = []
    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        uri = f"abfs://account@127.0.0.1:{server.server_port}/box/rows?enable_tls=false&{SIGNED}"
        with pytest.raises(OSError, match="box/rows") as failure:
            Location.of(take_keys(uri)).read_bytes()
        server.shutdown()

    assert (asked[0]["sig"], asked[0]["spr"]) == (["hush+hush="], ["https,http"])
    assert "hush" not in "".join(traceback.format_exception(failure.value))
