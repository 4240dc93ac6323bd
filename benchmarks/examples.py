"""Risk, time and memory of ``pdt run`` on the radon and last.fm examples.

python -m benchmarks.examples radon
python -m benchmarks.examples lastfm [FOLDER that holds lastfm_data.csv]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import pdt_command

ADAPTED = "inference.options={tol_rel_obj: 0.0001}"
RADON = {
    "as shipped": [],
    "adapted, 300 iterations": [ADAPTED],
    "adapted, 10,000 iterations": [ADAPTED, "inference.iterations=10000"],
}
LASTFM = [
    "{name: tilted, level: 0.2}",
    "{name: tilted, level: 0.5}",
    "{name: tilted, level: 0.8}",
    "{name: squared}",
]


def run(folder, overrides):
    """Return the test risk, the plug-in's, the seconds and the GB of a run that reuses nothing."""
    with tempfile.TemporaryDirectory() as out:
        options = [part for override in overrides for part in ("--set", override)]
        done = pdt_command("run", folder / "config.yaml", "--out", out, *options)
        test = json.loads(Path(out, "report.json").read_text())["test"]
    return test["risk"], test["plug_in_risk"], done.seconds, done.memory


def show(name, runs):
    risk, plug_in, seconds, memory = np.transpose(runs)
    print(
        f"{name}: risk {risk.mean():.4f}, plug-in {plug_in.mean():.4f}, "
        f"gain {1 - risk.mean() / plug_in.mean():.1%}, "
        f"{np.median(seconds):.1f} s, {memory.max():.2f} GB",
        flush=True,
    )


def main(example, data=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pdt_command("init", folder, "--example", example, *(["--data", data] if data else []))
        if example == "radon":
            for name, overrides in RADON.items():
                show(name, [run(folder, [*overrides, f"seed={seed}"]) for seed in range(1, 6)])
        else:
            for loss in LASTFM:
                show(loss, [run(folder, [f"loss={loss}"])])


if __name__ == "__main__":
    main(*sys.argv[1:])
