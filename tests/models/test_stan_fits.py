"""Real Stan on a regression whose posterior is known."""

import dataclasses
import pickle
import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cmdstanpy import CmdStanModel

from pdt.errors import FitError, InputError
from pdt.models.stan.inference import ATTEMPTS, Inference
from pdt.models.stan.model import StanModel

PROGRAMS = Path(__file__).parent / "programs"
N_DRAWS = 1002
X, NOISE = np.random.default_rng(0).normal(size=(2, 60))
ROWS = pd.DataFrame({"x": X, "y": 1 + 2 * X + NOISE})
DESIGN = np.column_stack([np.ones(len(X)), X])
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN + np.eye(2))
MEAN = COVARIANCE @ DESIGN.T @ ROWS["y"].to_numpy()


def bind(algorithm="laplace", *, generated=None, broken=0, base=PROGRAMS, **inference):
    inputs = {
        "N": {"count": "rows"},
        "x": {"column": "x"},
        "y": {"column": "y"},
        "broken": {"value": broken},
    }
    return StanModel.bind(
        base / "line.stan",
        inputs,
        predict=None if generated else "line.py:predict",
        generated=generated,
        base=base,
        inference=Inference(algorithm, n_draws=N_DRAWS, **inference),
        table=ROWS,
        hidden=("y",),
    )


def draws_of(model, posterior, x, seed=0):
    return np.vstack(list(model.predict(posterior, pd.DataFrame({"x": x}), seed)))


@pytest.fixture(scope="module")
def posterior():
    return bind(generated="y_rep").fit(ROWS, seed=1).posterior


@pytest.mark.parametrize(
    ("algorithm", "options", "measure", "tolerance"),
    [
        ("nuts", {}, "r_hat", 0.15),
        ("laplace", {}, None, 0.15),
        ("pathfinder", {}, "distinct_draws", 0.5),
        ("pathfinder", {"psis_resample": False}, "distinct_draws", 0.5),
        ("meanfield", {"eta": 0.5, "adapt_engaged": False, "tol_rel_obj": 1e-4}, "pareto_k", 0.5),
        ("fullrank", {"eta": 1.0, "adapt_engaged": False, "tol_rel_obj": 1e-4}, "pareto_k", 0.5),
    ],
)
def test_each_algorithm_finds_the_conjugate_posterior(
    algorithm, options, measure, tolerance, capfd, caplog
):
    fit = bind(algorithm, options=options).fit(ROWS, seed=1)

    beta, spread = fit.posterior["beta"], np.sqrt(np.diag(COVARIANCE))
    assert beta.shape == (N_DRAWS, 2)
    assert beta.flags.f_contiguous
    assert (beta.mean(axis=0) - MEAN) / spread == pytest.approx([0, 0], abs=tolerance)
    assert beta.std(axis=0) == pytest.approx(spread, rel=tolerance)
    assert fit.diagnostics.seeds == (1,)
    assert measure is None or measure in fit.diagnostics.measures
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.name == "cmdstanpy"]


def test_nuts_is_healthy_on_a_gaussian_and_says_so_when_it_is_not():
    healthy = bind("nuts").fit(ROWS, seed=1).diagnostics
    options = {"adapt_engaged": False, "step_size": 5.0, "iter_sampling": 300}
    reckless = bind("nuts", iterations=10, options=options).fit(ROWS, seed=1).diagnostics

    assert (healthy.converged, healthy.warnings) == (True, ())
    assert reckless.converged is False
    assert reckless.measures["divergences"] > 0
    assert "of the 1002 posterior draws are distinct" in reckless.warnings[-1]  # stuck chains


@pytest.mark.parametrize("algorithm", ["meanfield", "laplace"])
def test_a_fit_that_is_cut_short_goes_on_and_says_so(algorithm):
    diagnostics = bind(algorithm, iterations=2).fit(ROWS, seed=1).diagnostics

    assert diagnostics.converged is False
    assert "before" in diagnostics.warnings[0]


def test_the_seed_decides_the_fit_and_no_files_are_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    first, again, other = (bind().fit(ROWS, seed).posterior["beta"] for seed in (1, 1, 2**40))

    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("algorithm", ["meanfield", "pathfinder", "laplace", "nuts"])
def test_a_program_that_always_fails_gives_stans_message(algorithm):
    with pytest.raises(FitError, match="broken on purpose") as raised:
        bind(algorithm, broken=1).fit(ROWS, seed=7)

    assert str(raised.value).splitlines()[0].count(",") == ATTEMPTS - 1


def test_a_fit_that_takes_too_long_is_stopped():
    with pytest.raises(FitError, match=r"within 0\.2 s"):
        bind("nuts", iterations=10**8, timeout=0.2).fit(ROWS, seed=1)


@pytest.fixture
def report_build(monkeypatch):
    """Have the executable describe itself as another build of CmdStan would."""
    real = CmdStanModel.exe_info
    return lambda **build: monkeypatch.setattr(CmdStanModel, "exe_info", lambda m: real(m) | build)


def test_the_chains_have_the_whole_time_limit_in_a_threaded_build(report_build, monkeypatch):
    limits = []
    monkeypatch.setattr(threading.Timer, "start", lambda self: limits.append(self.interval))
    report_build(STAN_THREADS="true")

    bind("nuts", timeout=100).fit(ROWS, seed=1)

    assert sum(limits) == 100


def test_a_cmdstan_that_is_too_old_is_named(report_build):
    report_build(stan_version_minor="36")

    with pytest.raises(FitError, match=r"2\.37 or higher.*CMDSTAN"):
        bind().fit(ROWS, seed=1)


def test_a_null_option_is_stans_default():
    options = dict.fromkeys(["chains", "thin", "max_treedepth", "adapt_engaged"])

    fit, default = (bind("nuts", options=each).fit(ROWS, seed=1) for each in (options, {}))

    np.testing.assert_array_equal(fit.posterior["beta"], default.posterior["beta"])


def test_a_bad_option_is_named():
    with pytest.raises(InputError, match=r"does not take 'etta', 'seed'.*\beta\b"):
        bind("meanfield", options={"etta": 1, "seed": 1})
    with pytest.raises(InputError, match=r"inference\.options: .*eta"):
        bind("meanfield", options={"eta": -1}).fit(ROWS, seed=1)
    with pytest.raises(InputError, match=r"inference\.options: .*tol_grad"):
        bind("laplace", options={"opt_args": {"tol_grad": -1}}).fit(ROWS, seed=1)


@pytest.mark.parametrize("generated", [None, "y_rep"])
def test_draws_follow_the_conjugate_predictive(posterior, generated):
    x = np.linspace(-3, 3, 2100)
    design = np.column_stack([np.ones(len(x)), x])
    spread = np.sqrt(1 + ((design @ COVARIANCE) * design).sum(axis=1))

    draws = draws_of(bind(generated=generated), posterior, x)

    assert draws.shape == (len(x), N_DRAWS)
    assert abs((draws.mean(axis=1) - design @ MEAN) / spread).max() < 5 / np.sqrt(N_DRAWS)
    assert draws.std(axis=1) == pytest.approx(spread, rel=5 / np.sqrt(2 * N_DRAWS))


def test_shared_noise_gives_a_row_the_same_draws_in_any_shard(posterior):
    x = np.linspace(-3, 3, 700)

    np.testing.assert_array_equal(
        draws_of(bind(), posterior, x)[500:], draws_of(bind(), posterior, x[500:])
    )


def test_a_thinned_posterior_gives_fewer_draws(posterior):
    assert draws_of(bind(), bind().thin(posterior, 200), [0.0]).shape == (1, 200)


def test_generated_quantities_get_each_parameter_in_its_place(posterior):
    [corner] = draws_of(bind(generated="corner"), posterior, [0.0])

    assert corner == pytest.approx(posterior["grid"][:, 0, 2])
    assert corner.mean() == pytest.approx(13, abs=0.2)


@pytest.mark.parametrize("generated", [None, "y_rep", "count_rep", "late_rep", "corner"])
def test_sound_predictions_pass_the_probes(posterior, generated):
    bind(generated=generated).verify(posterior, ROWS)


@pytest.mark.parametrize(
    ("generated", "reason"),
    [
        ("centred_rep", "other rows"),
        ("trend_rep", "other rows"),
        ("outcome_rep", "depends on the outcome"),
        ("chance_rep", "random numbers"),
        ("total", "one value a row"),
    ],
)
def test_unsound_generated_quantities_are_refused(posterior, generated, reason):
    with pytest.raises(InputError, match=reason):
        bind(generated=generated).verify(posterior, ROWS)


def test_a_row_that_stan_cannot_generate_costs_no_other_row_its_draws(posterior):
    x = np.zeros(100)
    x[40] = 500

    draws = draws_of(bind(generated="count_rep"), posterior, x)

    assert np.flatnonzero(np.isnan(draws).any(axis=1)).tolist() == [40]


def test_a_row_beyond_the_declared_bounds_gets_a_status():
    statuses = bind(generated="y_rep").statuses(pd.DataFrame({"x": [np.nan, -2000, 0]}))

    assert statuses.tolist() == ["missing x", "input x breaks its bound lower=-1000", "ok"]


@pytest.mark.parametrize("generated", [None, "y_rep"])
def test_a_saved_model_predicts_after_its_files_are_gone(tmp_path, posterior, generated):
    base = shutil.copytree(PROGRAMS, tmp_path / "my programs")
    saved = pickle.dumps(bind(base=base, generated=generated))
    shutil.rmtree(base)
    model = pickle.loads(saved)

    assert model.mismatches(ROWS) == []
    np.testing.assert_array_equal(
        draws_of(model, posterior, X), draws_of(bind(generated=generated), posterior, X)
    )


def test_a_model_holds_only_plain_values():
    def is_plain(value):
        if isinstance(value, dict):
            return all(isinstance(key, str) and is_plain(item) for key, item in value.items())
        if isinstance(value, tuple):
            return all(map(is_plain, value))
        return isinstance(value, str | int | float | np.ndarray | None)

    assert is_plain(dataclasses.asdict(bind()))
