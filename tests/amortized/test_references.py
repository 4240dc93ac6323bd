"""sbibm's files, from stand-ins on a loopback server."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from pdt.amortized.problems import references, sir
from pdt.amortized.problems.benchmark import cost_gap


def test_downloaded_posteriors_give_the_cost_gap(tmp_path, monkeypatch):
    for number in range(1, 11):
        folder = tmp_path / f"sir/files/num_observation_{number}"
        folder.mkdir(parents=True)
        observed = pd.DataFrame({f"data_{i}": [number] for i in range(1, 11)})
        observed.to_csv(folder / "observation.csv", index=False)
        certain = pd.DataFrame({"beta": [0.1 * number] * 3, "gamma": 0.1})
        certain.to_csv(folder / "reference_posterior_samples.csv.bz2", index=False)
    monkeypatch.setenv("PDT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(references, "SBIBM", f"http://127.0.0.1:{server.server_port}")
        reference = references.read_reference("sir", None)
        with pytest.raises(ValueError, match=r"could not download(.|\n)*--data"):
            references.read_reference("lotka_volterra", None)
        server.shutdown()

    best = 100 * np.arange(1, 11) / sir.LARGEST_TARGET
    assert reference.x[:, 0].tolist() == list(range(1, 11))
    assert cost_gap(best, reference.curves["sir"]) == pytest.approx(0, abs=1e-3)
    assert cost_gap(best + 50, reference.curves["sir"]) == pytest.approx(1, abs=1e-3)
    assert np.array_equal(
        references.read_reference("sir", tmp_path / "cache/downloads").x, reference.x
    )
