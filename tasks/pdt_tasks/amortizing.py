"""The tasks of the simulator flow, from a prior and a simulator to a tested policy."""

from dataclasses import dataclass

import pyarrow as pa
from pyarrow import parquet

from pdt.amortized.job import SimulatorJob
from pdt.amortized.report import PolicyReport
from pdt.amortized.run import PolicyRun
from pdt.amortized.simulating import SimulationPlan
from pdt.amortized.simulations import Simulations
from pdt.arrays import Device
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work
from pdt.tables.files import to_frame
from pdt_tasks.policy import step


@dataclass(frozen=True)
class Cached:
    """A result in the work store, and whether it was there already."""

    place: Location
    reused: bool = False


@dataclass(frozen=True)
class Dataset:
    """The first ``n_rows`` simulations of these Parquet files, or all of them."""

    parts: list[Location]
    n_rows: int | None = None

    def read(self, job: SimulatorJob) -> Simulations:
        tables = [parquet.read_table(pa.BufferReader(part.read_bytes())) for part in self.parts]
        return job.from_table(to_frame(pa.concat_tables(tables).slice(0, self.n_rows)))


@step("Simulate", "Simulate {name}", retries=1)
def simulate_chunk(
    job: SimulatorJob, plan: SimulationPlan, chunk: int, test: bool, name: str, work: Work
) -> Cached:
    place = work.at("simulations", f"{job.chunk_key(plan, chunk, test)}.parquet")
    if place.exists():
        return Cached(place, reused=True)
    table = job.to_table(plan.run(chunk, test=test))
    with place.writing() as partial:
        parquet.write_table(table, partial)
    return Cached(place)


@step("Train the policy", retries=1)
def train_policy(job: SimulatorJob, training: Dataset, work: Work, device: Device) -> Cached:
    found = training.read(job)
    key = job.training_key(found)
    reused = saved.exists(work.at("policies", key))
    return Cached(work.once("policies", key, lambda: job.train(found, device)), reused)


@step("Test the policy", retries=1)
def evaluate_policy(
    job: SimulatorJob, trained: Cached, fresh: Dataset, work: Work
) -> tuple[Location, PolicyReport]:
    """Return where the run that decides tables is saved, and its report."""
    policy = job.test(saved.load(trained.place), fresh.read(job))
    return work.put("runs", PolicyRun(job.columns, policy)), policy.report
