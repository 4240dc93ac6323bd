"""The trials on which settings are chosen. They share no table or seed with published figures,
except radon's table, and the earlier dates of the backtests' tables.
"""

from benchmarks import backtests, demand_tables, harm, honesty, trials
from benchmarks.decisions import LEVELS, SIZES, loss_of
from benchmarks.real_tables import DEVELOPMENT, make_split
from pdt.storage.location import Location
from pdt.storage.work import Work
from pdt_flows.binding import bind
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.examples import write_example


def tables(folder):
    for table in DEVELOPMENT:
        for size in SIZES:
            for seed in range(3 if size < 1000 else 1):
                split = make_split(table, size, seed)
                rows = split.train_draws, split.train_outcomes
                fresh = split.test_draws, split.test_outcomes
                for level in LEVELS:
                    trial = trials.of_draws(*rows, *fresh, loss_of(level))
                    yield f"{table.name}, {size} rows, {loss_of(level)}", trial


def harmful(folder):
    for name, case in harm.CASES.items():
        for seed in range(6):
            rows = case.training_rows(seed)
            yield name, trials.of_draws(*rows, *case.fresh_rows(), case.loss, **case.options)


def draws(folder):
    for flaw in honesty.FLAWS:
        for seed in range(36 if flaw == "exact" else 12):
            yield flaw, honesty.with_draws(flaw, 100, seed)


def refits(folder):
    work = Work(Location.of(folder / "work"))
    for name in honesty.MODELS:
        for seed in range(6):
            yield name, honesty.with_refits(name, 300, seed)
    write_example("radon", folder, None)
    for seed in range(11, 23):
        config = read_config(Config, folder / "config.yaml", [f"seed={seed}"])
        yield "radon", trials.of_job(*bind(config), work)


def seasonal():
    table = demand_tables.store_items()
    return table[table["item"].isin(table["item"].unique()[::25])]


def over_time(folder):
    sources = demand_tables.restaurant, demand_tables.bakery, seasonal
    for end in (0.55, 0.7, 0.85):
        for name, trial in backtests.cases(folder, end, sources):
            yield ", ".join(map(str, name)), trial


SUITES = {each.__name__: each for each in (tables, harmful, draws, refits, over_time)}
