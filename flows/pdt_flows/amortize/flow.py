"""The simulator flow: simulate × chunks -> train -> test -> decide × shards -> publish."""

from pathlib import Path

from pdt.amortized.job import SimulatorJob
from pdt.amortized.report import PolicyReport
from pdt.amortized.simulating import SimulationPlan
from pdt.errors import FitError
from pdt.pipeline.publish import Manifest
from pdt.storage.location import Location
from pdt.storage.publishing import Output
from pdt.storage.work import Work
from pdt_flows.amortize.binding import NAMES, SIMULATIONS, bind, observations_of, split
from pdt_flows.artifacts import show_sentences, show_table
from pdt_flows.config_file import read_config
from pdt_flows.names import after_folder_of
from pdt_flows.policy import job_flow
from pdt_flows.runtime.pool import Pool, task_pool
from pdt_flows.runtime.progress import stage
from pdt_flows.score import decide_rows
from pdt_flows.simulator_config import DEFAULT_BUDGET, SimulatorConfig
from pdt_tasks.amortizing import Dataset, evaluate_policy, simulate_chunk, train_policy
from pdt_tasks.publishing import publish_run


@job_flow("pdt-amortize", after_folder_of("Amortize", "config"))
def amortize(config: str, out: str, overrides: list[str] | None = None) -> PolicyReport:
    """Simulate, train and test a policy, decide the observations, and publish the run to `out`."""
    output = Output(Location.of(out))
    settings = read_config(SimulatorConfig, Path(config), overrides or ())
    return run_amortizing(settings, output, output.work)


def run_amortizing(
    config: SimulatorConfig, output: Output, work: Work, *, guarded: bool = False
) -> PolicyReport:
    """With ``guarded``, a policy that is clearly worse than the best constant is not published."""
    job, source = bind(config)
    rows, sizes = observations_of(config), config.simulations
    with output.claimed(NAMES), task_pool(config) as pool:
        pool.check_workers(*filter(None, [rows]), writable=work.root)
        if isinstance(source, SimulationPlan):
            budget = sizes.budget or DEFAULT_BUDGET
            training, fresh = _simulate(pool, job, source, budget, sizes.test, work)
        else:
            spare, set_aside = map(work.put_table, split(source, job, sizes.test))
            training, fresh = Dataset([spare], sizes.budget), Dataset([set_aside])
        trained = pool.submit_training(train_policy, job, training, work)
        [policy] = pool.gather("Train the policy", [trained])
        tested = pool.submit(evaluate_policy, job, trained, fresh, work)
        [(run, report)] = pool.gather("Test the policy", [tested])
        show_sentences("verdict", [report.verdict, *report.notes])
        show_table("costs", report.cost_table())
        if guarded and report.gain.high < 0 and not report.has_unseen_risk:
            raise FitError(f"the policy was not published. {report.verdict}")
        shards = decide_rows(pool, run, rows, output.work, made_by=tested) if rows else []
        with stage("Publish"):
            manifest = Manifest.of(shards, {"rows": str(rows or ""), "model": run.name})
            parts = training.parts + fresh.parts
            dataset = {f"{SIMULATIONS}/part-{i:05}.parquet": part for i, part in enumerate(parts)}
            publish_run(output, run, report, shards, manifest, dataset)
            work.expire([*parts, policy.place, run])
    return report


def _simulate(
    pool: Pool, job: SimulatorJob, plan: SimulationPlan, budget: int, n_test: int, work: Work
) -> tuple[Dataset, Dataset]:
    """Return the simulations to train on, and those for the report."""
    training, fresh = plan.chunks(budget), plan.chunks(n_test)
    futures = (
        pool.submit(simulate_chunk, job, plan, i, test, f"{kind} {i + 1}", work)
        for test, kind, chunks in ((False, "chunk", training), (True, "test chunk", fresh))
        for i in chunks
    )
    parts = [chunk.place for chunk in pool.gather("Simulate", futures, len(training) + len(fresh))]
    return Dataset(parts[: len(training)], budget), Dataset(parts[len(training) :], n_test)
