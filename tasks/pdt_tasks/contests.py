"""The task behind each point of the simulator paper's figures."""

from dataclasses import dataclass

from pdt.amortized.fitting import Method
from pdt.amortized.problems import PROBLEMS
from pdt.amortized.problems.benchmark import Benchmark
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work, content_key
from pdt_tasks.policy import step


@dataclass(frozen=True)
class Scores:
    by_decision: dict[str, float]
    reused: bool


@step("Train and measure", "{method} on {problem}, {budget} simulations, seed {seed}", retries=1)
def measure_gap(
    problem: str, method: Method, budget: int, seed: int, reference: Location, work: Work
) -> Scores:
    benchmark = Benchmark(PROBLEMS[problem], seed)
    key = content_key(problem, method, budget, seed, reference.name)
    reused = saved.exists(work.at("gaps", key))
    place = work.once("gaps", key, lambda: benchmark.score(method, budget, saved.load(reference)))
    return Scores(saved.load(place), reused)
