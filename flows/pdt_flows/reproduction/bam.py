"""Figures 3 and 5d of Gorecki, Macke and Deistler: the cost gap against the simulation budget."""

from itertools import product

import pandas as pd

from pdt.amortized.problems import PROBLEMS
from pdt.amortized.problems.published import BUDGETS, published_gaps
from pdt.amortized.problems.references import read_reference
from pdt.reproduction.panels import Panel
from pdt.storage.location import Location
from pdt_flows.reproduction.bench import Bench
from pdt_flows.runtime.progress import stage
from pdt_tasks.contests import measure_gap

METHODS = {"default": "default", "bam": "BAM", "npe": "NPE-MC"}


def reproduce(bench: Bench) -> list[Panel]:
    problems = bench.choose(full=list(PROBLEMS), quick=["toy"])
    budgets = bench.choose(full=BUDGETS, quick=BUDGETS[:2])
    cases = list(product(problems, METHODS, budgets, bench.choose(full=range(3), quick=range(1))))
    with stage("Read the observations"):
        references = {
            name: bench.work.put("references", read_reference(name, bench.data))
            for name in problems
        }
    futures = (bench.pool.submit(measure_gap, *c, references[c[0]], bench.work) for c in cases)
    scores = bench.pool.gather("Train and measure", futures, len(cases))
    runs = pd.DataFrame(
        {
            "decision": name,
            "method": METHODS[method],
            "simulations": budget,
            "seed": seed,
            "gap": gap,
        }
        for (_, method, budget, seed), each in zip(cases, scores, strict=True)
        for name, gap in each.by_decision.items()
    )
    Location.of(bench.out / "bam-runs.csv").write_bytes(runs.to_csv(index=False).encode())
    return [_panel(str(name), rows) for name, rows in runs.groupby("decision", sort=False)]


def _panel(decision: str, runs: pd.DataFrame) -> Panel:
    ours = runs.pivot_table("gap", "simulations", "method", sort=False)
    measure = "Realised cost" if decision == "bvep" else "Cost gap"
    name, title = f"bam-{decision.replace(' ', '-')}", f"{measure} on {decision}"
    return Panel(name, title, ours.join(published_gaps(decision)), measure)
