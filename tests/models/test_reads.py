"""A process that has already loaded the user's code sees the new content of the files it reads."""

from dataclasses import dataclass

import pandas as pd
import pytest

from pdt.errors import InputError
from pdt.models.reads import with_current_reads
from pdt.storage.work import content_key
from pdt_flows.amortize import binding as simulators
from pdt_flows.binding import bind
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.simulator_config import SimulatorConfig

CODE = """
from pathlib import Path
import numpy as np

PRICE = float(Path(__file__).with_name("price.txt").read_text())

class Model:
    def fit(self, rows, seed):
        import price_list
        return {"own": PRICE, "siblings": price_list.PRICE}
    def predict(self, posterior, rows, rng):
        return np.full((len(rows), 2), PRICE)

def price(rows): return PRICE
def priced(rows): return PRICE * rows["x"]
def predict(posterior, inputs, rng): return np.full((len(inputs["x"]), 2), PRICE)
def loss(outcome, decision): return PRICE * abs(outcome - decision)
def prior(n, rng): return rng.random((n, 1))
def simulator(theta, rng): return 0 * theta + PRICE
def cost(theta, action): return (theta[:, 0] - action) ** 2
"""
FILES = {
    "code.py": CODE,
    "price_list.py": CODE.partition("class")[0],
    "table.csv": "id,x,y\n" + "".join(f"{i},1,{i}\n" for i in range(9)),
    "model.stan": "data { real p; } parameters { real mu; }",
    "config.yaml": """
data: {path: table.csv, id: id, outcome: y}
model: {python: code.py:Model, reads: price.txt}
loss: {name: custom, function: code.py:loss}
""",
    "simulator.yaml": """
simulations: {prior: code.py:prior, simulator: code.py:simulator, parameters: t, summaries: x,
              reads: price.txt, timeout: null}
decision: {cost: code.py:cost, actions: {interval: [0, 1]}}
""",
}
STAN = """model={stan: model.stan, predict: code.py:predict, reads: price.txt,
                 inputs: {p: {python: code.py:price}, x: {python: code.py:priced}}}"""
PRICES = (1, 2, 1)


@pytest.fixture
def at_price(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "nothing")  # so that the path is restored afterwards
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def at_price(price):
        (tmp_path / "price.txt").write_text(str(price))
        return tmp_path

    return at_price


def test_a_python_model_its_siblings_and_the_loss(at_price):
    for price in PRICES:
        job, table = bind(read_config(Config, at_price(price) / "config.yaml"))

        assert job.model.fit(table, seed=0).posterior == {"own": price, "siblings": price}
        assert job.loss([1.0], [0.0]).tolist() == [price]


def test_a_stan_models_inputs_and_predict(at_price):
    for price in PRICES:
        job, table = bind(read_config(Config, at_price(price) / "config.yaml", [STAN]))

        data = job.model.inputs.for_fitting(table)
        draws = next(job.model.predict({"mu": [0.0, 0.0]}, table, seed=0))
        assert (data["p"], data["x"][0], draws[0, 0]) == (price, price, price)


def test_a_simulator(at_price):
    keys = []
    for price in PRICES:
        config = read_config(SimulatorConfig, at_price(price) / "simulator.yaml")
        campaign, experiment = simulators.bind(config)
        keys.append(campaign.chunk_key(experiment, 0, False))

        assert experiment.run(0).x[0, 0] == price
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.parametrize("code", [CODE, "# edited since"], ids=["same code", "edited code"])
def test_a_stored_model_predicts_with_the_new_content_under_a_new_key(at_price, code):
    @dataclass(frozen=True)
    class Stored:
        models: dict

    job, _ = bind(read_config(Config, at_price(1) / "config.yaml"))
    stored = Stored({0: job.model})
    assert with_current_reads(stored) is stored

    (at_price(2) / "code.py").write_text(code)
    model = with_current_reads(stored).models[0]

    assert next(model.predict({}, pd.DataFrame({"x": [1]}), seed=0))[0, 0] == 2
    assert content_key(model) != content_key(job.model)


def test_a_file_that_is_not_there_is_named(at_price):
    with pytest.raises(InputError, match=r"model\.reads: .*prices\.txt does not exist"):
        bind(read_config(Config, at_price(1) / "config.yaml", ["model.reads=prices.txt"]))
