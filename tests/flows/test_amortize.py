"""The simulator flow, on a Gaussian whose Bayes action is x / 2."""

import datetime
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import pdt
from pdt import amortized
from pdt.amortized.problems import sir
from pdt.models.source import UserObject
from pdt.storage.location import Location
from pdt.storage.publishing import Output
from pdt_flows.amortize.binding import bind
from pdt_flows.config_file import read_config
from pdt_flows.examples import write_example
from pdt_flows.simulator_config import SimulatorConfig

SIMULATOR = """
from pathlib import Path

import numpy as np


def prior(n, rng):
    return rng.normal(size=(n, 1))


def simulator(theta, rng):
    with Path(__file__).with_name("calls.log").open("a") as log:
        print(len(theta), file=log)
    return np.where(rng.random(theta.shape) < 0.05, np.nan, rng.normal(theta))


def broken(theta, rng):
    raise RuntimeError("the solver is missing")
"""
COST = """
def squared(theta, action):
    return (theta[:, 0] - action) ** 2


def shifted(theta, action):
    return squared(theta + 1, action)


def sign(theta, action):
    return (theta[:, 0] > 0) != (action == "up")


def disaster(theta, action):
    return action + 1e9 * (1 - action) * (theta[:, 0] > 3.9)


def misshapen(theta, action):
    return theta - action
"""
CONFIG = """
simulations:
  prior: simulator.py:prior
  simulator: simulator.py:simulator
  parameters: [theta]
  summaries: [x]
  budget: 1000
  test: 500
  chunk_size: 500
  timeout: null
decision: {cost: cost.py:squared, actions: {interval: [-5, 5]}}
observations: {path: seen.csv, id: [id]}
"""


def write_job(folder):
    files = {"simulator.py": SIMULATOR, "cost.py": COST, "config.yaml": CONFIG}
    for name, text in (files | {"seen.csv": "id,x\n007,-1\n008,1\n009,\n010,99\n"}).items():
        (folder / name).write_text(text)
    return folder


def amortize(folder, *overrides, out="run"):
    from pdt_flows.amortize.flow import amortize

    return amortize(str(folder / "config.yaml"), str(folder / out), list(overrides))


def decisions(run):
    return pd.read_parquet(run / "decisions").set_index("id")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, services):
    folder = write_job(tmp_path_factory.mktemp("simulator"))
    amortize(folder)
    return folder


@pytest.fixture
def again(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "again", symlinks=True)


def test_the_flow_decides_flags_and_counts(trained):
    table = decisions(trained / "run")
    counts = json.loads((trained / "run/report.json").read_text())["counts"]
    failed = pd.read_parquet(trained / "run/simulations")["x"].isna()

    assert table["decision"][:2].to_dict() == pytest.approx({"007": -0.5, "008": 0.5}, abs=0.15)
    assert table["status"].eq("ok").tolist() == [True, True, False, True]
    assert table["unfamiliar"].tolist() == [False, False, True, True]
    assert counts["training simulations failed"] == failed[:1000].sum() > 0
    assert counts["test simulations failed"] == failed[1000:].sum() > 0
    assert "<svg" in (trained / "run/report.html").read_text()


def test_the_flow_and_the_library_agree(trained, tmp_path):
    folder = write_job(tmp_path)
    prior, simulator, cost = (
        UserObject.read(name, folder).load()
        for name in ("simulator.py:prior", "simulator.py:simulator", "cost.py:squared")
    )
    found = amortized.simulate(prior, simulator, 1000, chunk_size=500)
    policy = amortized.fit(found.theta, found.x, cost, amortized.Interval(-5, 5))
    loaded = pdt.load_run(trained / "run").decide(pd.DataFrame({"id": [1, 2], "x": [-1, 1]}))

    expected = pytest.approx(policy.decide([-1, 1]), abs=1e-4)
    assert decisions(trained / "run")["decision"].to_numpy()[:2] == expected
    assert loaded["decision"].to_numpy() == expected


def test_a_larger_budget_simulates_only_what_is_new(again):
    report = amortize(again, "simulations.budget=1400")

    assert len((again / "calls.log").read_text().split()) == 3 + 1
    assert sum(n for what, n in report.counts.items() if "training" in what) == 1400


def test_a_new_cost_neither_simulates_nor_trains(again, trained):
    amortize(again, "decision.cost=cost.py:shifted")
    moved = decisions(again / "run")["decision"] - decisions(trained / "run")["decision"]
    amortize(again, "decision={cost: cost.py:sign, actions: {choices: [up, down]}}")

    assert moved[:2].to_numpy() == pytest.approx(1, abs=1e-3)
    assert decisions(again / "run")["decision"].fillna("").tolist() == ["down", "up", "", "up"]
    assert len((again / "calls.log").read_text().split()) == 3
    assert len(list((again / "run/.pdt/work/policies").iterdir())) == 1


def test_stored_simulations_take_the_place_of_a_simulator(again):
    stored = "simulations={table: run/simulations, parameters: theta, summaries: x}"
    report = amortize(again, stored, "observations.path=null", out="stored")

    assert sum(report.counts.values()) == 1500
    assert report.realised_cost == pytest.approx(0.5, abs=0.15)
    assert not (again / "stored/decisions").exists()


def test_a_run_scores_without_the_files_that_it_came_from(again):
    from pdt_flows.score import score

    for name in ("cost.py", "simulator.py"):
        (again / name).unlink()
    score(str(again / "run"), str(again / "seen.csv"), str(again / "scored"))

    pd.testing.assert_frame_equal(decisions(again / "scored"), decisions(again / "run"))


def test_a_schedule_trains_and_scores(again):
    from pdt_flows.scheduled import score_day

    schedule = "schedule.score={cron: '0 6 * * *', rows: seen.csv}"
    day = datetime.date(2027, 1, 31)
    score_day(str(again / "config.yaml"), str(again / "served"), day, [schedule])

    served = pdt.read_decisions(again / "served")["decision"].to_numpy()
    assert served == pytest.approx(decisions(again / "run")["decision"].to_numpy(), nan_ok=True)


def test_a_schedule_publishes_a_policy_that_guards_against_an_unseen_disaster(again):
    from prefect import flow

    from pdt_flows.amortize.flow import run_amortizing

    overrides = ["decision.cost=cost.py:disaster", "decision.actions={choices: [0, 1]}"]
    config = read_config(SimulatorConfig, again / "config.yaml", overrides)
    output = Output(Location.of(again / "run"))
    report = flow(lambda: run_amortizing(config, output, output.work, guarded=True))()

    assert report.gain.high < 0
    assert report.verdict.startswith("The simulations cannot show")
    assert decisions(again / "run")["decision"]["010"] == 1


def test_a_simulator_that_always_fails_fails_the_run(tmp_path, services):
    with pytest.raises(ValueError, match=r"most simulations failed.*line \d+.*solver is missing"):
        amortize(write_job(tmp_path), "simulations.simulator=simulator.py:broken")
    assert not (tmp_path / "run/report.json").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("decision.cost=cost.py:misshapen", "decision: the cost must return shape"),
        ("decision.cost=cost.py:absent", "decision.cost: .*nothing called 'absent'"),
        ("decision.actions.interval=[1, 0]", "decision.actions: .*low below high"),
        ("decision.actions.choices=[0, 1]", "exactly one of"),
        ("simulations.parameters=[a, b]", "returns 1 parameters, but 2 are named"),
        ("simulations.table=seen.csv", "either prior and simulator, or table"),
        ("simulations.summaries=[y]", "observations: .*no column 'y'"),
        ("observations.keep=[status]", "'status' of its own"),
    ],
)
def test_a_mistake_is_named_before_anything_is_simulated(override, message, tmp_path):
    config = write_job(tmp_path) / "config.yaml"
    with pytest.raises(ValueError, match=message):
        bind(read_config(SimulatorConfig, config, [override]))
    assert not (tmp_path / "calls.log").exists()


def test_a_kept_column_cannot_be_overwritten_by_a_side_of_a_box(tmp_path):
    config = write_job(tmp_path) / "config.yaml"
    (tmp_path / "cost.py").write_text("def squared(theta, action): return action[:, 0]")
    overrides = ["decision.actions={box: [[0, 1]]}", "observations.keep=[decision_1]"]
    with pytest.raises(ValueError, match="'decision_1' of its own"):
        bind(read_config(SimulatorConfig, config, overrides))


def test_stored_simulations_may_give_their_status_as_a_category(tmp_path):
    config = write_job(tmp_path) / "config.yaml"
    status = pd.Categorical(["stiff", *[None] * 29])
    table = pd.DataFrame({"theta": np.arange(30), "x": np.arange(30), "simulation_status": status})
    table.to_parquet(tmp_path / "stored.parquet")
    stored = "simulations={table: stored.parquet, parameters: theta, summaries: x}"

    assert bind(read_config(SimulatorConfig, config, [stored]))[1].failures() == {"stiff": 1}


def test_stored_simulations_that_end_in_totals_are_refused(tmp_path):
    config = write_job(tmp_path) / "config.yaml"
    (tmp_path / "stored.csv").write_text("theta,x\n" + "1,2\n" * 30 + "30,60\n")
    stored = "simulations={table: stored.csv, parameters: theta, summaries: x}"

    with pytest.raises(ValueError, match="row of totals"):
        bind(read_config(SimulatorConfig, config, [stored]))


def test_the_sir_example_is_the_papers_problem(tmp_path):
    job, plan = bind(read_config(SimulatorConfig, write_example("sir", tmp_path, None)))
    theirs = amortized.simulate(sir.prior, sir.simulator, 1000, seed=plan.seed)
    target, actions = np.linspace(0.5, 20, 20)[:, None], np.linspace(5, 80, 20)

    assert np.array_equal(plan.run(0).x, theirs.x)
    assert job.cost(target, actions) == pytest.approx(sir.cost(target, actions))


@pytest.mark.slow
def test_the_sir_example_comes_close_to_the_bayes_rule(tmp_path, pdt_command):
    pdt_command("init", tmp_path, "--example", "sir")
    pdt_command("check", tmp_path / "config.yaml")
    done = pdt_command(
        "amortize", tmp_path / "config.yaml", "--out", tmp_path / "run",
        "--set", "simulations.budget=1000",
    )  # fmt: skip

    x = pd.read_csv(tmp_path / "regions.csv", index_col=0).to_numpy(float)
    actions = pd.read_parquet(tmp_path / "run/decisions")["decision"]
    assert "The observations help" in done.stdout
    assert np.median(abs(actions - sir.PROBLEM.bayes_actions(x)["sir"])) < 1


@pytest.mark.slow
def test_reproducing_sets_each_method_beside_the_published_figures(tmp_path, pdt_command):
    pdt_command("reproduce", "bam", "--quick", "--out", tmp_path)

    table = pd.read_csv(tmp_path / "bam-toy.csv", index_col="simulations")
    assert list(table) == ["default", "BAM", "NPE-MC", "published BAM", "published NPE-MC"]
    assert table.loc[1000, "published BAM"] == 0.01
    assert ((table >= 0) & (table < 0.05)).all(axis=None)
