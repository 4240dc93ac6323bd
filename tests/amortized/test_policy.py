import json
import subprocess
import sys
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

import pdt
from pdt import amortized
from pdt.amortized.familiar import Familiar
from pdt.models.source import UserObject
from pdt.storage import saved


def tilted(theta, action):
    shortfall = theta[:, 0] - action
    return np.maximum(0.9 * shortfall, -0.1 * shortfall)


def test_a_new_cost_needs_no_training(policy, conjugate):
    quantile = conjugate.observed[:, 0] / 2 + NormalDist(0, 0.5**0.5).inv_cdf(0.9)
    assert policy.with_cost(tilted).decide(conjugate.observed) == pytest.approx(quantile, abs=0.2)


def test_decisions_do_not_depend_on_how_wide_the_interval_is(policy, conjugate):
    wide = policy.with_cost(conjugate.squared, amortized.Interval(-1e6, 1e6))
    x = conjugate.observed
    assert wide.decide(x) == pytest.approx(policy.decide(x), abs=1e-3)


def test_a_narrow_well_is_found_in_a_wide_interval(policy, conjugate):
    def bell(theta, action):
        return 1 - np.exp(-((theta[:, 0] - action) ** 2))

    wide = policy.with_cost(bell, amortized.Interval(-1e5, 3e5 + 77))
    assert wide.decide(conjugate.observed) == pytest.approx(conjugate.observed[:, 0] / 2, abs=0.2)


def test_refining_never_steps_over_a_cliff(policy, conjugate):
    def cliff(theta, action):
        return conjugate.squared(theta, action) + 100 * (action > 0.123)

    decisions = policy.with_cost(cliff).decide([[2.0], [3.0]])
    assert (decisions <= 0.123).all()
    assert decisions == pytest.approx(0.123, abs=0.02)


def test_a_target_serves_actions_of_several_dimensions(policy, conjugate):
    def cost(theta, action):
        return (theta[:, 0] - action[:, 0]) ** 2 + (2 * theta[:, 0] - action[:, 1]) ** 2

    decisions = policy.with_cost(cost, amortized.Box([-9, -9], [9, 9])).decide(conjugate.observed)
    assert decisions == pytest.approx(np.outer(policy.decide(conjugate.observed), [1, 2]), abs=0.01)


def test_rows_are_decided_alone(policy, conjugate):
    x = conjugate.simulate(300, seed=1)[1]
    x[5] = np.nan
    decisions = policy.decide(x)
    assert np.flatnonzero(np.isnan(decisions)).tolist() == [5]
    assert policy.decide(x[200:201]) == pytest.approx(decisions[200:201], abs=1e-4)
    assert policy.expected_cost(x, decisions) == pytest.approx(policy.expected_cost(x), nan_ok=True)
    assert policy.decide(np.empty((0, 1))).shape == (0,)


def test_explain_flags_rows_unlike_the_simulations(policy):
    table = policy.explain(pd.DataFrame({"x": [0, 1e300, np.inf]}, index=list("abc")))
    assert table["unfamiliar"].to_dict() == {"a": False, "b": True, "c": True}
    assert table["status"].eq("ok").tolist() == [True, True, False]
    assert table["decision"].notna().tolist() == [True, True, False]


def test_summaries_that_do_not_go_together_are_unfamiliar():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 1)) + 0.1 * rng.normal(size=(8000, 3))
    familiar = Familiar.learn(x[:4000], rng)
    assert familiar.excludes(x[4000:]).mean() < 0.01
    assert familiar.excludes(np.array([[1.0, -1, 0], [1, 1, 1]])).tolist() == [True, False]


def test_a_frame_is_matched_by_its_column_names(conjugate):
    theta, x = conjugate.simulate(100, dimensions=2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    policy = amortized.fit(theta[:, 0], frame, conjugate.squared, conjugate.actions)
    assert np.array_equal(policy.decide(frame[["b", "a"]].assign(id="text")), policy.decide(x))
    with pytest.raises(ValueError, match="no column 'b'"):
        policy.decide(frame[["a"]])


def test_a_saved_policy_decides_without_torch_or_pickle(policy, conjugate, tmp_path):
    policy.save(tmp_path)
    script = (
        "import sys, pdt; cost = lambda theta, action: (theta[:, 0] - action) ** 2;"
        "print(pdt.amortized.load(sys.argv[1], cost).decide([[1.0]])[0], 'torch' in sys.modules)"
    )
    decision, has_torch = subprocess.check_output([sys.executable, "-c", script, tmp_path]).split()
    assert float(decision) == pytest.approx(policy.decide([[1.0]])[0])
    assert has_torch == b"False"
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".npz"}
    assert pdt.load(tmp_path, cost=conjugate.squared).report == policy.report
    assert pdt.load(tmp_path, cost=tilted).report == policy.with_cost(tilted).report
    with pytest.raises(ValueError, match="functions are not stored"):
        pdt.load(tmp_path)


def test_the_report_finds_the_prior_and_posterior_variances(policy, conjugate):
    theta, x = conjugate.simulate(4000, seed=1)
    x[:7] = np.nan
    fresh = policy.tested_on(theta, x).report
    for report in (policy.report, fresh):
        assert report.realised_cost == pytest.approx(0.5, abs=0.06)
        assert report.predicted_cost == pytest.approx(0.5, abs=0.06)
        assert report.constant_cost == pytest.approx(1, abs=0.12)
        assert report.verdict.startswith("The observations help")
    assert json.loads(fresh.to_json())["counts"]["test simulations failed"] == 7
    assert "7 simulations failed" in str(fresh)


def test_the_page_shows_a_failure_as_text(policy, conjugate):
    status = ["raised <script>", *["ok"] * 99]
    page = policy.tested_on(*conjugate.simulate(100), status=status).report.to_html()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "Expected-cost curves" in page


@pytest.mark.parametrize(
    ("actions", "shown"),
    [
        (amortized.Interval(-4, 0.1), "-4 to 0.1"),
        (amortized.Box([0, -1], [5, 1]), "(0 to 5) by (-1 to 1)"),
        (amortized.Choices(["wait", "007"]), "wait, 007"),
        (amortized.Choices(range(200)), "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, and 190 more"),
    ],
)
def test_the_report_gives_the_actions_in_words(actions, shown, policy):
    report = policy.with_cost(lambda theta, action: theta[:, 0], actions).report
    assert f"{shown}; the best constant is" in str(report)


def test_a_missing_status_is_no_failure_and_any_other_is_text(policy, conjugate):
    status = pd.Series(["ok", None, pd.NA, 3, "two\nlines", *["ok"] * 95])
    tested = policy.tested_on(*conjugate.simulate(100), status=status)
    assert tested.trial.failures == {"3": 1, "two\nlines": 1}
    assert "(1 3; 1 two lines)" in str(tested.report)


def test_flags_with_a_gap_can_be_priced_as_they_were_decided(policy):
    flags = policy.with_cost(lambda t, a: (t[:, 0] > 0) != a, amortized.Choices([False, True]))
    x = pd.Series([1, np.nan, -1], index=list("abc"))
    table = flags.explain(x)
    assert table["decision"].dropna().to_dict() == {"a": True, "c": False}
    np.testing.assert_allclose(flags.expected_cost(x, table["decision"]), table["expected_cost"])


def test_useless_observations_are_not_said_to_help(conjugate):
    theta, x = conjugate.simulate(500, dimensions=2)
    policy = amortized.fit(theta[:, 0], x[:, 1], conjugate.squared, conjugate.actions)
    assert not policy.report.verdict.startswith("The observations help")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cost": lambda theta, action: (theta - action) ** 2}, r"returned shape \(23, 23\)"),
        ({"cost": lambda theta, action: 1.0}, r"returned shape \(\)"),
        ({"cost": lambda theta, action: action * np.nan}, r"nan for theta \[.*\] and action"),
        ({"cost": lambda theta, action: theta[:, 3]}, "raised IndexError"),
        ({"cost": "squared"}, "cost must be a function"),
        ({"actions": [0, 1]}, "actions must be"),
        ({"method": "abc"}, "method must be"),
        ({"seed": -1}, "seed must be"),
        ({"status": "ok"}, "status must have shape"),
        ({"x": np.zeros((99, 1))}, "100 rows but x has 99"),
        ({"x": np.zeros((100, 2, 2))}, "must have shape"),
        ({"x": ["a"] * 100}, "real numbers"),
        ({"x": np.r_[np.zeros(49), np.full(51, np.inf)]}, "most simulations failed: 51 of 100"),
        ({"theta": np.zeros(5), "x": np.zeros(5)}, "at least 20"),
        ({"target": lambda theta: theta.T}, "one number a row"),
        ({"target": lambda theta: theta * np.nan}, "target must be finite"),
    ],
)
def test_bad_input_is_named(change, message, conjugate):
    theta, x = conjugate.simulate(100)
    good = {"theta": theta, "x": x, "cost": conjugate.squared, "actions": conjugate.actions}
    with pytest.raises(ValueError, match=message):
        amortized.fit(**good | change)


@pytest.mark.parametrize(
    ("space", "arguments"),
    [
        (amortized.Interval, (1, 1)),
        (amortized.Interval, (0, np.inf)),
        (amortized.Interval, (None, 1)),
        (amortized.Box, ([0, 0], [1])),
        (amortized.Choices, ([1],)),
        (amortized.Choices, ([1, 1.0],)),
        (amortized.Choices, ([1, "a"],)),
        (amortized.Choices, ("ab",)),
    ],
)
def test_bad_actions_are_refused(space, arguments):
    with pytest.raises(ValueError, match=space.__name__):
        space(*arguments)


def test_bad_questions_are_refused(policy):
    with pytest.raises(ValueError, match=r"shape \(n_rows, 1\)"):
        policy.decide(np.zeros((3, 2)))
    with pytest.raises(ValueError, match="not one of the actions"):
        policy.expected_cost([[0.0]], 5)
    with pytest.raises(ValueError, match="2 is not one of the actions: 0, 1"):
        policy.with_cost(tilted, amortized.Choices([0, 1])).expected_cost([[0.0]], 2)
    with pytest.raises(ValueError, match="one for each observation"):
        policy.expected_cost([[0.0]], [1, 2])


def test_loading_refuses_a_folder_that_holds_code_even_with_no_cost(tmp_path):
    (tmp_path / "costs.py").write_text("def cost(theta, action):\n    return action\n")
    saved.save(UserObject.read("costs.py:cost", tmp_path), tmp_path / "saved")

    with pytest.raises(pdt.InputError, match=r"holds code \(costs.py\)"):
        amortized.load(tmp_path / "saved", None)
