import hashlib
import io
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import savemat

from pdt.errors import InputError
from pdt.reproduction import published
from pdt_flows import examples
from pdt_flows.examples import EXAMPLES, write_example

PLAYS = np.arange(5 * 120).reshape(5, 120)
SPECTRA = np.random.default_rng(0).normal(size=(6, 700))
PROPERTIES = np.arange(24.0).reshape(6, 4)


@pytest.fixture(autouse=True)
def originals(tmp_path, monkeypatch):
    """Stand-ins for the published files, in a folder and on a loopback server."""
    folder = tmp_path / "originals"
    folder.mkdir()
    np.savetxt(folder / "lastfm_data.csv", PLAYS, fmt="%d", delimiter=",")
    savemat(folder / "corn.mat", {"mp5spec": {"data": SPECTRA}, "propvals": {"data": PROPERTIES}})
    for constant, name in (("LASTFM", "lastfm_data.csv"), ("CORN", "corn.mat")):
        sha256 = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        monkeypatch.setattr(published, constant, published.PublishedFile(name, sha256))
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(published, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PDT_CACHE_DIR", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_complete_and_can_be_written_twice(name, tmp_path, originals):
    config = write_example(name, tmp_path / "a" / "b", originals)

    assert write_example(name, config.parent, originals) == config
    data = yaml.safe_load(config.read_text()).get("data")
    assert data is None or (config.parent / data["path"]).is_file()
    assert all(path.is_file() for path in config.parent.iterdir())


def test_lastfm_keeps_the_first_hundred_artists(tmp_path):
    table = pd.read_parquet(write_example("lastfm", tmp_path, None).with_name("lastfm.parquet"))

    assert list(table) == ["user", "artist", "log_plays", "split"]
    assert len(table) == 500
    assert np.expm1(table["log_plays"]).to_numpy() == pytest.approx(PLAYS[:, :100].ravel())
    is_test = np.random.RandomState(123).choice([0, 1], (5, 100))[table["user"], table["artist"]]
    assert ((table["split"] == "test") == is_test).all()


def test_corn_trains_on_the_odd_samples(tmp_path):
    table = pd.read_parquet(write_example("corn", tmp_path, None).with_name("corn.parquet"))

    assert table.query("split == 'train'")["sample"].tolist() == [1, 3, 5]
    assert (table["starch"] == PROPERTIES[:, 3]).all()
    assert (table.loc[:, "nm1100":"nm2498"].to_numpy() == SPECTRA).all()


def test_a_download_is_kept_for_next_time(tmp_path, originals):
    write_example("corn", tmp_path / "first", None)
    (originals / "corn.mat").unlink()

    assert write_example("corn", tmp_path / "second", None).exists()


@pytest.mark.parametrize("from_folder", [False, True])
@pytest.mark.parametrize("fault", ["absent", "altered"])
def test_a_bad_file_is_named_with_the_data_option(fault, from_folder, tmp_path, originals):
    file = originals / "lastfm_data.csv"
    file.unlink() if fault == "absent" else file.write_text("1,2\n")

    with pytest.raises(InputError, match=r"(?s)lastfm_data\.csv.*--data"):
        write_example("lastfm", tmp_path / "new", originals if from_folder else None)
    assert not (tmp_path / "new").exists()


def test_an_edited_file_is_not_overwritten(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "model.stan").write_text("mine")

    with pytest.raises(InputError, match=r"different model\.stan"):
        write_example("radon", tmp_path / "mine", None)
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["mine"]


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def fill_the_disk(location, content):
        if location.name == "radon.csv":
            raise OSError("No space left on device")
        Path(location.path).write_bytes(content)

    monkeypatch.setattr(examples.Location, "write_bytes", fill_the_disk)

    with pytest.raises(InputError, match="No space left"):
        write_example("radon", tmp_path / "a" / "b", None)
    assert not (tmp_path / "a").exists()


def test_an_unknown_example_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="radon, demand"):
        write_example("raddon", tmp_path, None)


def test_demand_predictors_use_only_earlier_days():
    table = pd.read_csv(io.BytesIO(examples.example_files("demand")["demand.csv"]))
    lamb = table.query("ingredient == 'lamb'")

    assert lamb["usual_demand"].iloc[300] == pytest.approx(lamb["demand"][118:300].mean(), abs=1e-3)
    assert (table["demand"].isna() == (table["date"] == table["date"].max())).all()


def test_examples_load_no_heavy_library():
    code = "import sys, pdt_flows.examples; sys.exit(bool({'torch', 'prefect'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
