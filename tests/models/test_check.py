"""``pdt check`` tries the model and the loss, and names each cause once."""

import numpy as np
import pandas as pd
import pytest

from pdt.errors import InputError
from pdt.models import trial
from pdt.models.stan import model as stan_model
from pdt_flows.binding import check
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.examples import write_example

AREA, NOISE = np.random.default_rng(0).normal(size=(2, 400))
LOG_PRICE = 12 + 0.4 * AREA + 0.2 * NOISE
HOUSES = pd.DataFrame(
    {"id": range(400), "area": AREA, "log_price": LOG_PRICE, "price": np.exp(LOG_PRICE).round()}
).assign(rent=lambda houses: 0.8 * houses["price"], sold=1 * (AREA > 0))
CONFIG = """
data: {path: houses.csv, id: id, outcome: price}
model: {python: code.py:Line}
loss: {name: absolute}
"""
PYTHON = """import numpy as np
class Line:
    def fit(self, rows, seed):
        y = {y}
        line = np.polyfit(rows["area"], y, 1)
        return dict(line=line, sd=np.std(y - np.polyval(line, rows["area"])))
    def predict(self, posterior, rows, rng):
        mean = np.polyval(posterior["line"], rows["area"])[:, None]
        draws = mean + posterior["sd"] * rng.standard_normal(200)
        return {result}
"""
PROGRAM = """
data { int<lower=1> N; int<lower=0, upper=1> takes_log; vector[N] x; vector[N] y; }
transformed data { vector[N] z = takes_log ? log(y) : y; }
parameters { real a; real b; real log_sigma; }
transformed parameters { real sigma = exp(log_sigma); }
model { z ~ normal(a + b * x, sigma); }
generated quantities {
  array[N] real z_rep = normal_rng(a + b * x, sigma);
  array[N] real exp_rep = exp(z_rep);
}
"""
PLAIN_PROGRAM = PROGRAM.replace("z ~", "y ~")
PREDICT = """import numpy as np
def predict(posterior, inputs, rng):
    draws = rng.normal(posterior["a"] + inputs["x"][:, None] * posterior["b"], posterior["sigma"])
    return {result}
def log_price(rows):
    return np.log(rows["price"])
"""


@pytest.fixture
def checked(tmp_path):
    HOUSES.to_csv(tmp_path / "houses.csv", index=False)
    (tmp_path / "config.yaml").write_text(CONFIG)

    def checked(*overrides, y="rows['price']", result="draws", loss="0"):
        """Return the lines of the error, or else the notes."""
        (tmp_path / "code.py").write_text(PYTHON.format(y=y, result=result))
        (tmp_path / "predict.py").write_text(PREDICT.format(result=result))
        (tmp_path / "loss.py").write_text(f"import numpy as np\ndef f(y, h): return {loss}")
        try:
            config = read_config(Config, tmp_path / "config.yaml", overrides)
            return [f"Note: {note}" for note in check(config, thorough=True).notes]
        except InputError as error:
            return str(error).splitlines()

    return checked


@pytest.fixture
def stan(tmp_path):
    def stan(program, y="{column: price}", predict="predict: predict.py:predict", takes_log=0):
        (tmp_path / "model.stan").write_text(program)
        inputs = (
            f"N: {{count: rows}}, x: {{column: area}}, y: {y}, takes_log: {{value: {takes_log}}}"
        )
        return f"model={{stan: model.stan, {predict}, inputs: {{{inputs}}}}}"

    return stan


@pytest.fixture
def _no_compiling(monkeypatch):
    monkeypatch.setattr(stan_model, "executable", lambda _: pytest.fail("it was compiled"))


def assert_found(lines, *causes):
    assert len(lines) == len(causes), lines
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines


@pytest.mark.parametrize(
    ("outcome", "y", "result", "cause"),
    [
        ("price", "rows['price']", "draws.T", "transpose it"),
        ("price", "rows['price']", "draws + posterior['tau']", "KeyError: 'tau'"),
        ("price", "rows['price']", "draws * np.nan", "never finite"),
        ("log_price", "rows['price']", "draws", "not on the scale of the outcome 'log_price'"),
        ("price", "np.log(rows['price'])", "draws", "They look like"),
        ("price", "np.sqrt(rows['price'])", "draws", "look like sqrt(price)"),
        ("price", "rows['price'] / 1000", "draws", "look like price / 1000"),
        ("log_price", "rows['log_price']", "np.exp(draws)", "not on the scale"),
        ("price", "np.log(rows['price'])", "np.exp(draws)", None),
        ("log_price", "rows['log_price']", "draws + 1", None),  # five times the noise
        ("log_price", "rows['log_price']", "mean + (draws - mean) / 100", None),
        ("log_price", "rows['log_price']", "mean + (draws - mean) * 30", None),
        ("sold", "rows['sold']", "rng.random(draws.shape) < 0.1", None),
    ],
)
def test_a_python_model(checked, outcome, y, result, cause):
    found = checked(f"data.outcome={outcome}", y=y, result=result)

    assert_found(found, *[cause] * bool(cause))


def test_a_model_that_needs_all_its_rows_is_not_blamed_for_a_sample(checked, monkeypatch):
    monkeypatch.setattr(trial, "FITTED_ROWS", 100)

    assert checked(y="rows['price'].to_numpy().reshape(400)") == []


def test_a_slow_fit_is_not_waited_for(checked, monkeypatch):
    monkeypatch.setattr(trial, "SECONDS", 0.2)

    assert_found(checked(y="__import__('time').sleep(60)"), "Note: model: predict was not tried")


@pytest.mark.parametrize(
    ("outcome", "causes"), [("log_price", []), ("price", ["not on the scale"])]
)
def test_stored_draws(checked, tmp_path, outcome, causes):
    np.save(tmp_path / "draws.npy", 12 + 0.4 * AREA[:, None] + 0.2 * NOISE[:100])

    found = checked("model={draws: draws.npy, draw_axis: 1}", f"data.outcome={outcome}")

    assert_found(found, *causes)


@pytest.mark.usefixtures("_no_compiling")
@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("draws", None),
        ("draws.T", "transpose it"),
        ("draws + inputs['x']", "could not be broadcast"),
        ("draws + posterior['tau']", "KeyError: 'tau'. The program's posterior has a, b, log_"),
    ],
)
def test_a_plain_stan_model_is_tried_without_compiling(checked, stan, result, cause):
    assert_found(checked(stan(PLAIN_PROGRAM), result=result), *[cause] * bool(cause))


@pytest.mark.usefixtures("_no_compiling")
@pytest.mark.parametrize("example", ["radon", "demand"])
def test_the_examples_raise_no_alarm(example, tmp_path):
    config = read_config(Config, write_example(example, tmp_path, None))

    assert check(config, thorough=True).notes == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "model", "result", "cause"),
    [
        ("log_price", {}, "draws", "not on the scale of the outcome 'log_price'"),
        ("log_price", {"predict": "generated: z_rep"}, "", "not on the scale"),
        ("price", {"y": "{column: log_price}"}, "draws", "not on the scale"),
        ("price", {"y": "{python: predict.py:log_price}"}, "draws", "not on the scale"),
        ("price", {"takes_log": 1}, "draws", "not on the scale"),
        ("price", {"takes_log": 1, "predict": "generated: z_rep"}, "", "not on the scale"),
        ("price", {"takes_log": 1, "predict": "generated: exp_rep"}, "", None),
        ("price", {"takes_log": 1}, "np.exp(draws)", None),
        ("price", {"y": "{column: log_price}"}, "np.exp(draws)", None),
        ("price", {"y": "{python: predict.py:log_price}"}, "np.exp(draws)", None),
        ("price", {}, "draws", None),
    ],
)
def test_a_stan_model_that_transforms_its_outcome(checked, stan, outcome, model, result, cause):
    found = checked(stan(PROGRAM, **model), f"data.outcome={outcome}", result=result)

    assert_found(found, *[cause] * bool(cause))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "y", "result", "cause"),
    [
        ("log_price", "price", "draws", "not on the scale"),
        ("price", "rent", "draws", "the program's y, which is not given the outcome"),
        ("price", "rent", "draws / 0.8", None),
        ("log_price", "log_price", "np.exp(draws)", "not on the scale"),
    ],
)
def test_a_stan_model_that_is_fed_another_column(checked, stan, outcome, y, result, cause):
    model = stan(PLAIN_PROGRAM, y=f"{{column: {y}}}")

    assert_found(checked(model, f"data.outcome={outcome}", result=result), *[cause] * bool(cause))


@pytest.mark.parametrize("place", ["N;", "takes_log;", "real a;", "sigma); }\ngenerated"])
def test_a_missing_semicolon_is_one_fault(checked, stan, place):
    found = checked(stan(PLAIN_PROGRAM.replace(place, place.replace(";", ""), 1)))

    assert "does not compile" in found[0]
    assert not [line for line in found if line.startswith("model")]


def test_a_wrong_count_is_one_fault(checked, stan):
    found = checked(stan(PLAIN_PROGRAM), "model.inputs.N={value: 10}")

    assert_found(found, "model.inputs.N: it is 10, but all that it sizes have size 400")


@pytest.mark.usefixtures("_no_compiling")
def test_an_input_that_the_rows_to_decide_lack(checked, stan, tmp_path):
    houses = HOUSES.assign(price=HOUSES["price"][:300], rent=HOUSES["rent"][:300])
    houses.to_csv(tmp_path / "houses.csv", index=False)

    found = checked(stan(PLAIN_PROGRAM), "model.inputs.x={column: rent}")

    assert "most rows with no outcome would get no decision: missing rent" in found[-1]


@pytest.mark.parametrize(
    ("outcome", "loss", "cause"),
    [
        ("price", "5 * np.minimum(y, h) - 2 * h", "loss.function: it is a profit"),
        ("log_price", "-((y - h) ** 2)", "loss.function: it is a profit"),
        ("log_price", "1.0 * (abs(y - h) < 0.1)", "loss.function: it is a profit"),
        ("price", "np.minimum(y, h)", "Note: loss.function: it may be a profit"),
        ("sold", "h * (5 * y - 2)", "Note: loss.function: it may be a profit"),
        ("price", "np.mean(abs(y - h))", "not their sum or mean"),
        ("price", "np.log(-y)", "never a finite number"),
        ("price", "2 * h - 5 * np.minimum(y, h)", None),
        ("log_price", "(h - y - 3) ** 2", None),
        ("log_price", "1.0 * (abs(y - h) > 0.1)", None),
        ("sold", "h + 5 * y * (1 - h)", None),
    ],
)
def test_a_custom_loss(checked, outcome, loss, cause):
    overrides = "loss={name: custom, function: loss.py:f}", f"data.outcome={outcome}"

    found = checked(*overrides, y=f"rows['{outcome}']", loss=loss)

    assert_found(found, *[cause] * bool(cause))


def test_unrelated_faults_are_listed_together(checked):
    overrides = "loss={name: custom, function: loss.py:f}", "features.draws=500"

    found = checked(*overrides, result="draws.T", loss="-abs(y - h)")

    assert_found(found, "features.draws: not used", "it is a profit", "transpose it")
