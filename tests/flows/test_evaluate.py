import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import pdt
from pdt.models.source import UserFunction, UserObject
from pdt.pipeline.follow_up import evaluate
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import TERMS, Output
from pdt.tables.columns import Columns

FIRST = date(2027, 1, 1)
TILTED = pdt.TiltedLoss(0.8)


@pytest.fixture
def publish(tmp_path):
    def publish(decisions, day=None, loss=TILTED, censored=None):
        terms = saved.pack((Columns(("id",), "y", censored=censored), loss))
        files = {f"{TERMS}/{name}": content for name, content in terms.items()}
        files["decisions/0.parquet"] = pd.DataFrame(decisions).to_parquet()
        Output(Location.of(tmp_path / "out"), day).publish(files)
        return tmp_path / "out"

    return publish


def pinball(outcomes, decisions, level=0.8):
    return np.maximum(level * (outcomes - decisions), (level - 1) * (outcomes - decisions))


def nights(publish, means):
    """Decide 1 where the plug-in says 0, for 50 rows a night that share the night's shock."""
    rng, tables = np.random.default_rng(0), []
    for night, mean in enumerate(means):
        ids = [f"{night}-{i}" for i in range(50)]
        out = publish({"id": ids, "decision": 1.0, "plug_in": 0.0}, FIRST + timedelta(night))
        y = mean + rng.normal(scale=0.3) + rng.normal(size=50)
        tables.append(pd.DataFrame({"id": ids, "y": y, "shop": ["007", "NA"] * 25}))
    return out, pd.concat(tables)


def test_losses_by_date_and_column_and_an_interval_over_dates(publish):
    out, outcomes = nights(publish, [0.5] * 10)
    gains = pinball(outcomes["y"], 0) - pinball(outcomes["y"], 1)
    nightly = gains.to_numpy().reshape(10, 50).mean(axis=1)
    interval = stats.ttest_1samp(nightly, 0).confidence_interval()

    report = evaluate(out, outcomes.sample(frac=1, random_state=0), by=["shop"])

    assert report.overall.risk == pytest.approx(pinball(outcomes["y"], 1).mean())
    assert [each.gain.value for each in report.by["run_date"].values()] == pytest.approx(nightly)
    assert report.by["shop"]["007"].gain.value == pytest.approx(gains.iloc[::2].mean())
    gain = report.overall.gain
    assert (gain.low, gain.high) == pytest.approx(interval, rel=0.01)
    assert report.warning is None


def test_a_gain_that_has_lately_gone_is_not_hidden_by_earlier_dates(publish):
    out, outcomes = nights(publish, [2] * 10 + [-2] * 7)

    report = evaluate(out, outcomes)

    assert report.overall.gain.value > 0
    assert "plug-in did clearly better" in report.warning
    assert evaluate(out, outcomes, until=FIRST + timedelta(9)).warning is None
    assert evaluate(out, outcomes, since=FIRST + timedelta(15)).overall.n_rows == 100


def test_keeping_the_plug_in_draws_no_warning(publish):
    out = publish({"id": [1, 2], "decision": 1.0, "plug_in": 1.0})

    report = evaluate(out, pd.DataFrame({"id": [1, 2], "y": [0, 5]}))

    assert report.warning is None
    assert "no gain to lose" in report.verdict


@pytest.mark.parametrize("text_is_ours", [True, False])
@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (["007", "9007199254740993"], [7, 2**53 + 1]),
        (["7.0", "-08"], [7, -8]),
        (["007", "8"], pd.Categorical([7, 8])),
        (["1.50", "2"], [1.5, 2.0]),
        (["true", "False"], [True, False]),
        (["2027-01-31", "2027-02-01"], [date(2027, 1, 31), date(2027, 2, 1)]),
        (
            ["2027-01-31", "2027-02-01 12:00"],
            pd.to_datetime(["2027-01-31 00:00", "2027-02-01 12:00"]),
        ),
    ],
)
def test_text_ids_join_typed_ones(publish, tmp_path, text, typed, text_is_ours):
    ours, theirs = (text, typed) if text_is_ours else (typed, text)
    out = publish({"id": ours, "decision": [1.0, 2.0], "plug_in": 0.0})
    pd.DataFrame({"id": theirs, "y": [1, 2]})[::-1].to_parquet(tmp_path / "y.parquet", index=False)

    for outcomes in (tmp_path / "y.parquet", pd.DataFrame({"id": theirs, "y": [1, 2]})):
        overall = evaluate(out, outcomes).overall

        assert (overall.n_rows, overall.risk) == (2, 0)


def test_accents_match_however_they_are_encoded(publish):
    out = publish({"id": ["caf\u00e9", "bar"], "decision": 1.0, "plug_in": 0.0})

    assert evaluate(out, pd.DataFrame({"id": ["cafe\u0301", "bar"], "y": 1})).overall.n_rows == 2


def test_text_ids_on_both_sides_stay_text_and_unmatched_rows_are_counted(publish, tmp_path):
    out = publish({"id": ["007", "7", "NA", "x"], "decision": [1, 2, 3, None], "plug_in": 0.0})
    (tmp_path / "y.csv").write_text("id,y\n007,1\n7,\nNA,3\nx,1\nother,1\n")

    report = evaluate(out, tmp_path / "y.csv")

    assert (report.overall.n_rows, report.overall.risk) == (2, 0)
    assert report.counts["rows with no decision"] == 1
    assert report.counts["decisions with no outcome yet"] == 1


def test_files_of_outcomes_may_hold_draws_of_different_types(publish, tmp_path):
    out = publish({"id": [4, 8], "decision": 1.0, "plug_in": 0.0})
    (tmp_path / "y").mkdir()
    for size in (4, 8):
        rows = pd.DataFrame({"id": [size], "y": 1, "draws": [np.ones(3, f"f{size}")]})
        rows.to_parquet(tmp_path / "y" / f"{size}.parquet")

    assert evaluate(out, tmp_path / "y").overall.n_rows == 2


def test_ids_that_recur_join_by_date_too(publish):
    for night in (0, 1):
        out = publish(
            {"id": [1], "decision": float(night), "plug_in": 5.0}, FIRST + timedelta(night)
        )
    outcomes = pd.DataFrame({"id": 1, "y": [0, 1], "run_date": [FIRST, FIRST + timedelta(1)]})

    assert evaluate(out, outcomes).overall.risk == 0
    assert evaluate(out, outcomes.rename(columns={"run_date": "Run Date"})).overall.risk == 0
    with pytest.raises(pdt.InputError, match="more than one outcome has id 1"):
        evaluate(out, outcomes.drop(columns="run_date"))
    assert evaluate(out, outcomes[:1].drop(columns="run_date")).overall.n_groups == 1


def test_each_row_pays_its_own_costs(publish):
    decisions = {"id": [1, 2, 3], "decision": 5.0, "plug_in": 4.0, "waste": [1, 2, 3]}
    out = publish(decisions, loss=pdt.ImbalancedLoss("margin", "waste"))
    outcomes = pd.DataFrame({"id": [1, 2, 3], "y": [7, 1, 0], "margin": [10, 20, None]})

    report = evaluate(out, outcomes)

    assert report.overall.risk == (2 * 10 + 4 * 2) / 2
    assert report.counts["rows with no valid cost"] == 1
    with pytest.raises(pdt.InputError, match="no column 'margin'"):
        evaluate(out, outcomes.drop(columns="margin"))


@pytest.mark.parametrize("plug_in", [-1.0, 2.0])
def test_the_true_gain_lies_within_what_censored_sales_allow(publish, plug_in):
    demand = np.random.default_rng(0).normal(1, size=500)
    out = publish({"id": range(500), "decision": 0.5, "plug_in": plug_in}, censored="sold_out")
    sales = pd.DataFrame({"id": range(500), "y": demand.clip(max=0.5), "sold_out": demand > 0.5})
    truth = (pinball(demand, plug_in) - pinball(demand, 0.5)).mean()

    report = evaluate(out, sales)

    least, most = report.overall.least_gain, report.overall.most_gain
    if plug_in < 0.5:  # all that would have favoured the plug-in was seen
        assert least == most == pytest.approx(truth)
    else:
        assert least < truth < most
        assert "could reverse" in report.verdict


def test_censoring_leaves_a_squared_loss_open(publish):
    decisions = {"id": [1, 2], "decision": 1.0, "plug_in": 0.0}
    out = publish(decisions, loss=pdt.SquaredLoss(), censored="sold_out")

    report = evaluate(out, pd.DataFrame({"id": [1, 2], "y": 0, "sold_out": [True, False]}))

    assert report.warning is None
    assert "inf" not in str(report)
    assert json.loads(report.to_json())["overall"]["most_gain"] is None


def test_the_command_agrees_with_the_runs_own_report(trained_job, pdt_command, tmp_path):
    table = pd.read_csv(trained_job.folder / "table.csv")  # which reads the ids as numbers
    table.to_parquet(tmp_path / "y.parquet")
    table.assign(y=table["y"] + 5).to_parquet(tmp_path / "shifted.parquet")

    done = pdt_command("evaluate", trained_job.run, tmp_path / "y.parquet", "--json", "--strict")
    gone = pdt_command(
        "evaluate", trained_job.run, tmp_path / "shifted.parquet", "--strict", ok=False
    )

    overall, test = json.loads(done.stdout)["overall"], trained_job.report()["test"]
    assert overall["risk"] == pytest.approx(test["risk"])
    assert overall["plug_in_risk"] == pytest.approx(test["plug_in_risk"])
    assert "Warning: the gain is gone" in gone.stdout


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pl.DataFrame(columns).cast({"id": pl.Categorical}),
        lambda columns: pd.DataFrame(columns).set_index("id"),
    ],
)
def test_outcomes_may_be_a_frame_of_any_library(publish, convert):
    out = publish({"id": ["a", "b"], "decision": [1.0, 2.0], "plug_in": 0.0})

    overall = evaluate(out, convert({"id": ["b", "a"], "y": [2, 1]})).overall

    assert (overall.n_rows, overall.risk) == (2, 0)


def test_an_id_that_was_published_twice_counts_once(publish):
    out = publish({"id": [1, 2, 2], "shop": "a", "decision": [1.0, 0.0, 0.0], "plug_in": 0.0})

    report = evaluate(out, pd.DataFrame({"id": [1, 2], "y": 1}))
    by_shop = evaluate(out, pd.DataFrame({"shop": ["a"], "y": 1}), ids=["shop"])

    assert (report.overall.n_rows, report.overall.risk) == (2, pytest.approx(0.8 / 2))
    assert "Left out, repeats of an id on one date: 1." in report.notes
    assert by_shop.overall.n_rows == 2


def test_the_code_of_a_custom_loss_is_named(publish, tmp_path):
    (tmp_path / "cost.py").write_text("def cost(outcome, decision): return abs(outcome - decision)")
    loss = pdt.CustomLoss(UserFunction(UserObject.read("cost.py:cost", tmp_path)))
    out = publish({"id": [1, 2], "decision": 1.0, "plug_in": 0.0}, loss=loss)

    assert "which was run: cost.py" in str(evaluate(out, pd.DataFrame({"id": [1, 2], "y": 1})))
