"""The default against BAM, NPE-MC and the sbi package's NPE, on the paper's five problems.

    python -m benchmarks.simulators run --methods default bam --seeds 0 1 --data FOLDER
    python -m benchmarks.simulators tables
    python -m benchmarks.simulators memory

Each trial is kept under runs/simulators, and is never run twice.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from pdt.amortized.costs import Cost
from pdt.amortized.problems import PROBLEMS
from pdt.amortized.problems.benchmark import Benchmark, cost_gap
from pdt.amortized.problems.references import read_reference
from pdt.storage.location import Location
from pdt.storage.saved import load
from pdt.storage.work import Work

FOLDER = Path("runs/simulators")
METHODS = ["default", "bam", "npe", "sbi"]
N_FRESH = 20_000
N_COMMON = 500  # the fresh simulations that the slow methods decide too
N_DRAWS = 1000


@dataclass
class SbiPolicy:
    """The least mean cost over draws from sbi's posterior, on 201 actions."""

    posterior: object
    decision: object
    low: np.ndarray
    high: np.ndarray

    def decide(self, x):
        import torch

        space = self.decision.actions
        grid = space.grid() if hasattr(space, "values") else np.linspace(space.low, space.high, 201)
        cost, actions = Cost(self.decision.cost), []
        for row in torch.tensor(x, dtype=torch.float32):
            with torch.no_grad():
                draws = self.posterior.sample((N_DRAWS,), row[None])[:, 0].double().numpy()
            inside = ((draws >= self.low) & (draws <= self.high)).all(axis=1)
            draws = draws[inside] if inside.any() else draws.clip(self.low, self.high)
            costs = cost.table(self.decision.target(draws)[:, None], grid)
            actions.append(grid[costs.mean(axis=0).argmin()])
        return np.array(actions)


def sbi_policies(benchmark, theta, x):
    """Train sbi's NPE with a spline flow, and otherwise its defaults."""
    import contextlib

    import torch
    from sbi.inference import NPE

    torch.manual_seed(benchmark.seed)
    with tempfile.TemporaryDirectory() as logs, contextlib.chdir(logs):
        inference = NPE(density_estimator="nsf", show_progress_bars=False)
        tensors = (torch.tensor(each, dtype=torch.float32) for each in (theta, x))
        posterior = inference.append_simulations(*tensors).train()
    return {
        name: SbiPolicy(posterior, decision, theta.min(axis=0), theta.max(axis=0))
        for name, decision in benchmark.problem.decisions.items()
    }


def kept(key, compute):
    return load(Work(Location.of(FOLDER)).once("inputs", key, compute))


def fresh_simulations(benchmark):
    theta, x = benchmark.simulations(N_FRESH, test=True)
    problem = benchmark.problem
    return theta, x, problem.bayes_actions(x), problem.exact_curves(x[:N_COMMON])


@cache
def warm_up(method):
    """Keep imports out of the timings."""
    benchmark = Benchmark(PROBLEMS["toy"], 0)
    trainer(benchmark, method)(*benchmark.simulations(30))


def trainer(benchmark, method):
    return (
        partial(sbi_policies, benchmark) if method == "sbi" else partial(benchmark.policies, method)
    )


def trial(name, method, budget, seed, data):
    benchmark = Benchmark(PROBLEMS[name], seed)
    training = kept(f"{name}-{seed}-{budget}", partial(benchmark.simulations, budget))
    theta, x, bayes, exact = kept(f"{name}-{seed}-fresh", partial(fresh_simulations, benchmark))
    reference = kept(f"{name}-observations", partial(read_reference, name, data))
    if method in ("npe", "sbi"):
        theta, x = theta[:N_COMMON], x[:N_COMMON]
    warm_up(method)
    started = time.process_time()
    policies = trainer(benchmark, method)(*training)
    seconds = time.process_time() - started
    for key, decision in benchmark.problem.decisions.items():
        started = time.process_time()
        actions = policies[key].decide(x)
        row = {"deciding ms": 1000 * (time.process_time() - started) / len(x)}
        costs = decision.cost_of_theta(theta, actions)
        row |= {"training s": seconds, "common": costs[:N_COMMON].mean()}
        if key in bayes:
            costs = costs - decision.cost_of_theta(theta, bayes[key][: len(x)])
            row["common"] = cost_gap(actions[:N_COMMON], exact[key])
        if len(x) > N_COMMON:
            row["fresh"] = costs.mean()
        if reference:
            row["gap"] = cost_gap(policies[key].decide(reference.x), reference.curves[key])
        yield {"problem": name, "method": method, "budget": budget, "seed": seed, **row}


def run(options):
    for case in itertools.product(
        options.problems, options.methods, options.budgets, options.seeds
    ):
        path = FOLDER / ("-".join(map(str, case)) + ".json")
        if not path.exists():
            rows = list(trial(*case, options.data))
            path.write_text(json.dumps(rows))
            print(pd.DataFrame(rows).round(4).to_string(header=False), flush=True)


def tables(_):
    rows = pd.DataFrame(
        [row for path in FOLDER.glob("*.json") for row in json.loads(path.read_text())]
    )
    trials = rows.groupby(["problem", "budget", "method", "seed"]).mean()
    titles = {
        "fresh": f"Realised cost on {N_FRESH:,} fresh simulations, less the Bayes rule's if known",
        "common": f"Exact cost gap if known, or else realised cost, on {N_COMMON} of those",
        "gap": "Cost gap on the ten observations",
    }
    for column, title in titles.items():
        summary = trials[column].dropna().groupby(["problem", "budget", "method"])
        print(f"\n{title}\n{summary.agg(['mean', 'sem', 'count']).round(4).to_string()}")
    print("\nThe same gap or cost on the seeds that every method has")
    common = trials["common"].unstack("method")
    print(common.dropna(subset=common.columns.intersection(["npe"])).round(4).to_string())
    print("\nCPU time of seed 0")
    timings = trials.xs(0, level="seed")[["training s", "deciding ms"]].unstack("method")
    print(timings.round(3).to_string())


def memory(_):
    """Score a million SIR observations with `pdt score`, and watch each of its processes."""
    pdt = Path(sys.executable).with_name("pdt")
    with tempfile.TemporaryDirectory() as folder:
        call = partial(subprocess.run, cwd=folder, check=True)
        call([pdt, "init", "sir", "--example", "sir"])
        call([pdt, "amortize", "sir/config.yaml", "--out", "run"])
        x = np.resize(Benchmark(PROBLEMS["sir"], 0).simulations(N_FRESH)[1], (1_000_000, 10))
        rows = pd.DataFrame(x, columns=[f"day_{17 * i}" for i in range(10)])
        rows.assign(region=np.arange(len(x))).to_parquet(f"{folder}/rows.parquet")
        started, peak = time.perf_counter(), 0
        job = psutil.Popen([pdt, "score", "run", "rows.parquet", "--out", "scored"], cwd=folder)
        while job.poll() is None:
            peak = max(peak, *map(resident_bytes, [job, *job.children(recursive=True)]))
            time.sleep(0.1)
        print(
            f"{time.perf_counter() - started:.0f} s; the largest process held {peak / 1e6:.0f} MB"
        )


def resident_bytes(process):
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["run", "tables", "memory"])
    parser.add_argument("--problems", nargs="+", default=list(PROBLEMS), choices=list(PROBLEMS))
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--budgets", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--data", type=Path, help="a folder that holds sbibm's tables")
    options = parser.parse_args()
    {"run": run, "tables": tables, "memory": memory}[options.command](options)
