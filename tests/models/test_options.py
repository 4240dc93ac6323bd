"""An option or an override is never ignored in silence."""

import pytest
from typer.testing import CliRunner

from pdt.errors import InputError
from pdt_flows import binding
from pdt_flows.amortize import binding as simulators
from pdt_flows.cli import app
from pdt_flows.config_file import read_any_config, read_job_settings
from pdt_flows.examples import write_example
from pdt_flows.overrides import idle_keys
from pdt_flows.scheduled import job_settings
from pdt_flows.unused import unused_options

JOB = """
data: {path: table.csv, id: id, outcome: y}
model: {stan: model.stan, generated: y_rep}
loss: {name: absolute}
schedule:
  train: {cron: "0 2 * * 1", table: "history/{date}.csv"}
  score: {cron: "0 4 * * *", rows: rows.csv}
"""
PYTHON, DRAWS = "model={python: model.py:Model}", "model={draws: fit.nc}"
TIME = "resampling={scheme: time, column: day}"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.yaml").write_text(JOB)
    return tmp_path / "config.yaml"


@pytest.mark.parametrize(
    ("job", "ignored"),
    [
        ([PYTHON], "inference.algorithm=nuts"),
        ([PYTHON], "inference.iterations=10"),
        ([PYTHON], "inference.options={eta: 1}"),
        ([PYTHON], "features.draws=1000"),
        ([PYTHON], "features.member_draws=100"),
        ([DRAWS], "inference.timeout=5"),
        ([DRAWS], "resampling.count=3"),
        ([DRAWS], "resampling.scheme=bootstrap"),
        ([DRAWS], "model.reads=prices.csv"),
        ([DRAWS, TIME], "resampling.gap=1"),
        ([DRAWS, TIME], "features.items=shop"),
        (["method=paper"], "resampling.count=3"),
        (["method=paper", "prior.kind=bootstrap"], "features.member_draws=100"),
        (["method=quantile"], "prior.weight=0"),
        (["method=quantile"], "device=cuda"),
        ([TIME], "features.member_draws=100"),
        ([], "features.member_draws=2000"),
        ([], "features.items=shop"),
        ([], "inference.options.eta=0.1"),
    ],
)
def test_an_ignored_option_is_named_once(config, job, ignored):
    [unused] = unused_options(read_any_config(config, [*job, ignored]))

    assert unused.keys == (ignored.partition("=")[0],)


@pytest.mark.parametrize(
    "overrides",
    [
        [PYTHON, "inference.timeout=5", "resampling.count=3", "inference.iterations=null"],
        [DRAWS, "resampling={scheme: groups, column: shop}", "features.quantiles=5"],
        ["method=paper", "prior={kind: bootstrap, weight: 1}", "resampling.count=3"],
        [TIME, "features.items=shop", "resampling.gap=2"],
    ],
)
def test_options_that_are_used_are_not_named(config, overrides):
    assert unused_options(read_any_config(config, overrides)) == []


def test_another_method_runs_on_an_examples_config_and_says_what_it_leaves(tmp_path):
    path = write_example("radon", tmp_path, None)
    paper = read_any_config(path, ["method=paper"])
    line = "resampling.count, resampling.scheme: not used, as method paper makes no refits"

    assert binding.check(paper).notes == [line]
    with pytest.raises(InputError, match=line):
        binding.check(paper, thorough=True)
    with pytest.raises(InputError, match=r"features\.items: not used"):
        binding.bind(read_any_config(path, ["features.items=county"]))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["simulations={table: t.csv, parameters: a, summaries: x, timeout: 5}"], "timeout: not"),
        (["schedule.train={cron: '0 2 * * 1', table: t.csv}"], "schedule.train.table: not used"),
        (["schedule.evaluate={cron: '0 2 * * 1', outcomes: t.csv}"], "schedule.evaluate: not"),
        (["decision.cost=gain.py:gain"], "decision.cost: it is a profit"),
    ],
)
def test_a_simulators_config(overrides, cause, tmp_path):
    path = write_example("sir", tmp_path, None)
    (tmp_path / "gain.py").write_text("def gain(r, action): return -abs(10 * r[:, 0] - action)")

    simulators.check(read_any_config(path))
    with pytest.raises(InputError, match=cause):
        simulators.check(read_any_config(path, overrides))


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("score.rows=other.csv", "unknown key score.rows; did you mean schedule.score.rows?"),
        ("scor.rows=other.csv", "did you mean schedule.score.rows?"),
        ("rows=other.csv", "did you mean schedule.score.rows?"),
        ("schedule.rows=other.csv", "did you mean schedule.score.rows?"),
        ("schedule.score.row=other.csv", "did you mean rows?"),
        ("loss.levl=0.3", "did you mean level?"),
        ("workers=2", "did you mean cluster.workers?"),
        ("data.path=other.csv", "the schedule trains on schedule.train.table"),
    ],
)
def test_every_scheduled_job_refuses_a_stray_override(config, override, advice):
    with pytest.raises(InputError) as refusal:
        job_settings(config, [override])

    assert advice in str(refusal.value)


def test_each_scheduled_job_reads_its_own_keys():
    keys = ["loss.level", "cluster.workers", "schedule.score.rows", "schedule.evaluate.days"]
    overrides = [f"{key}=1" for key in keys]

    assert idle_keys(overrides, ["train"]) == keys[2:]
    assert idle_keys(overrides, ["score"]) == [keys[0], keys[3]]
    assert idle_keys(overrides, ["evaluate"]) == keys[:3]


@pytest.mark.parametrize("override", ["seed=2", "loss.level=0.3", "schedule.name=a", "workers=2"])
def test_scoring_takes_only_where_to_run(config, override):
    with pytest.raises(InputError, match="only cluster applies"):
        read_job_settings(config, [override])


def test_scoring_notices_a_misspelled_section(config):
    config.write_text(JOB + "clutser: {workers: 2}")

    with pytest.raises(InputError, match="did you mean cluster"):
        read_job_settings(config)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run --set schedule.name=a", "only pdt serve reads the schedule"),
        ("serve --set score.rows=a.csv", "did you mean schedule.score.rows"),
        ("serve --date 2027-01-04 --job evaluate --set seed=2", "no --job reads it"),
    ],
)
def test_a_command_refuses_an_idle_override(config, command, cause, tmp_path):
    result = CliRunner().invoke(app, [*command.split(), str(config), "--out", str(tmp_path / "a")])

    assert cause in str(result.exception)
