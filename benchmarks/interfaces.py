"""Each feature through the library, a flow and the command, at three sizes.

    python -m benchmarks.interfaces [train score evaluate amortize]

The flow is called on a server and a cluster that are already running. The command starts its own.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pdt
from benchmarks.measuring import best_time, pdt_command
from pdt_flows.config import JobConfig
from pdt_flows.runtime.server import quieten
from pdt_flows.runtime.session import session

MODEL = Path(__file__).parent / "models" / "line.py"
CONFIG = f"""
data: {{path: table.parquet, id: [id], outcome: y}}
model: {{python: '{MODEL}:Line'}}
loss: {{name: tilted, level: 0.8}}
"""


def write_table(folder, n_rows):
    """Skewed outcomes whose spread grows with x, which the straight line of the model misses."""
    rng = np.random.default_rng(n_rows)
    x = rng.uniform(0, 3, n_rows)
    table = pd.DataFrame({"id": np.arange(n_rows), "x": x, "y": x + rng.gamma(2, 1 + x)})
    folder.mkdir()
    table.to_parquet(folder / "table.parquet")
    (folder / "config.yaml").write_text(CONFIG)
    return table


def trained(folder):
    write_table(folder / "trained", 2000)
    pdt_command("run", folder / "trained" / "config.yaml", "--out", folder / "run")
    return folder / "run"


def train(folder):
    from pdt_flows.train import train as flow

    for n_rows in (500, 20_000, 200_000):
        table, config = write_table(folder / str(n_rows), n_rows), folder / f"{n_rows}/config.yaml"
        draws = (
            2 + 3 * table[["x"]].to_numpy(np.float32) + np.linspace(-6, 6, 1000, dtype=np.float32)
        )
        library = partial(pdt.fit, draws, table["y"], pdt.TiltedLoss(0.8), draw_axis=1)
        yield n_rows, library, partial(flow, str(config)), ["run", config]


def score(folder):
    from pdt_flows.score import score as flow

    run = trained(folder)
    for n_rows in (500, 200_000, 2_000_000):
        table, rows = write_table(folder / str(n_rows), n_rows), folder / f"{n_rows}/table.parquet"
        library = partial(pdt.load_run(run).decide, table)
        yield n_rows, library, partial(flow, str(run), str(rows)), ["score", run, rows]


def evaluate(folder):
    run = trained(folder)
    for n_rows in (500, 200_000, 2_000_000):
        write_table(folder / str(n_rows), n_rows)
        rows, out = folder / f"{n_rows}/table.parquet", folder / f"{n_rows}/scored"
        pdt_command("score", run, rows, "--out", out)
        yield n_rows, partial(pdt.evaluate, out, rows), None, ["evaluate", out, rows]


def amortize(folder):
    from pdt_flows.amortize.flow import amortize as flow

    (folder / "cost.py").write_text(
        "def cost(theta, action):\n    return abs(theta[:, 0] - action)\n"
    )
    for n_rows in (500, 10_000, 100_000):
        rng = np.random.default_rng(n_rows)
        theta = rng.lognormal(3, 0.5, (n_rows, 1))
        x = rng.poisson(theta, (n_rows, 3))
        pd.DataFrame(np.hstack([theta, x]), columns=list("rabc")).to_parquet(
            folder / f"{n_rows}.parquet"
        )
        config = folder / f"{n_rows}.yaml"
        config.write_text(
            f"simulations: {{table: {n_rows}.parquet, parameters: [r], summaries: [a, b, c]}}\n"
            "decision: {cost: 'cost.py:cost', actions: {interval: [0, 100]}}\n"
        )
        actions = pdt.amortized.Interval(0, 100)
        library = partial(pdt.amortized.fit, theta, x, lambda t, a: abs(t[:, 0] - a), actions)
        yield n_rows, library, partial(flow, str(config)), ["amortize", config]


def time_feature(feature, folder):
    cases, rows = list(feature(folder)), {}
    cases[0][1]()  # imports are the command's cost
    for n_rows, library, flow, command in cases:
        done = pdt_command(*command, *(["--out", folder / f"command-{n_rows}"] if flow else []))
        rows[n_rows] = {
            "library": best_time(library, 1),
            "command": done.seconds,
            "GB": done.memory,
        }
    with session(JobConfig()):
        for n_rows, _, flow, _ in cases:
            if flow:
                rows[n_rows]["flow"] = best_time(partial(flow, str(folder / f"flow-{n_rows}")), 1)
    print(feature.__name__, pd.DataFrame(rows).T.round(2), sep="\n", flush=True)


def main(names):
    quieten()
    help_command = [Path(sys.executable).with_name("pdt"), "--help"]
    print(f"pdt --help: {best_time(partial(subprocess.check_output, help_command)):.2f} s")
    for feature in (train, score, evaluate, amortize):
        if not names or feature.__name__ in names:
            with tempfile.TemporaryDirectory() as folder:
                time_feature(feature, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
