import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from doc_pages import blocks_of

from pdt.errors import InputError
from pdt.models.python import PythonModel

CONJUGATE, PYMC = (block.code for block in blocks_of("docs/python-models.md", "python"))
TEMPLATE = """import numpy as np
class Model:
    def fit(self, rows, seed):
        return {fit}
    def predict(self, posterior, rows, rng):
        return {predict}
"""


@pytest.fixture
def bind(tmp_path):
    def bind(code, name="Model"):
        (tmp_path / "model.py").write_text(code)
        model = PythonModel.bind(f"model.py:{name}", base=tmp_path, hidden=("demand",))
        return pickle.loads(pickle.dumps(model))

    return bind


@pytest.mark.parametrize("name", ["ItemRates", "instance"])
def test_the_guides_model_gives_the_conjugate_predictive(bind, name):
    model = bind(CONJUGATE + "\ninstance = ItemRates()", name)
    rows = pd.DataFrame({"item": ["b", "a", "b"], "demand": [8, 3, 12]})
    new = pd.DataFrame({"item": ["a", "b"] * 556})

    posterior = model.fit(rows, seed=1).posterior
    model.verify(posterior, rows)
    blocks = list(model.predict(posterior, new, seed=1))

    assert [block.shape for block in blocks] == [(512, 1000), (512, 1000), (88, 1000)]
    np.testing.assert_array_equal(blocks[0], blocks[1])
    assert blocks[0][:2].mean(axis=1) == pytest.approx([4 / 1.1, 21 / 2.1], abs=0.5)
    assert posterior["items"].dtype.kind == "U"


@pytest.mark.slow
def test_the_guides_pymc_model_recovers_a_line(bind):
    pytest.importorskip("pymc")
    price, noise = np.random.default_rng(0).normal(size=(2, 400))
    model = bind(PYMC, "PriceModel")

    fit = model.fit(pd.DataFrame({"price": price, "demand": 3 - 2 * price + noise}), seed=1)
    [draws] = model.predict(fit.posterior, pd.DataFrame({"price": [0.0, 1.0]}), seed=1)

    assert draws.mean(axis=1) == pytest.approx([3, 1], abs=0.3)
    assert draws.std(axis=1) == pytest.approx([1, 1], abs=0.2)


def test_a_model_may_turn_rows_away(bind):
    code = TEMPLATE.format(fit="{}", predict="None")
    statuses = "    def statuses(self, rows): return np.where(rows['x'] > 0, 'ok', 'negative')"
    rows = pd.DataFrame({"x": [1, -1]})

    assert bind(code).statuses(rows).tolist() == ["ok", "ok"]
    assert bind(code + statuses).statuses(rows).tolist() == ["ok", "negative"]


@pytest.mark.parametrize(
    ("fit", "predict", "message"),
    [
        ("rows['absent']", "None", "line 4: KeyError"),
        ("[1]", "None", "line 3: fit must return a dict"),
        ("{'a': object()}", "None", "line 3: .*its 'a'"),
        ("{}", "rows['demand']", "line 6: KeyError: 'demand'"),
        ("{}", "np.zeros(len(rows))", r"line 5: .*\(3,\)"),
        ("{}", "np.zeros((len(rows), 1))", r"line 5: .*\(3, 1\)"),
        ("{}", "np.zeros((50, len(rows)))", "line 5: .*transpose"),
    ],
)
def test_a_faulty_model_is_reported_by_file_and_line(bind, fit, predict, message):
    model = bind(TEMPLATE.format(fit=fit, predict=predict))
    rows = pd.DataFrame({"x": range(9), "demand": range(9)})

    with pytest.raises(InputError, match=rf"model\.py, {message}"):
        model.verify(model.fit(rows, seed=0).posterior, rows)


@pytest.mark.parametrize(
    ("mean", "is_refused"),
    [("rows.x - rows.x.mean()", True), ("rows.x.shift().fillna(0)", True), ("rows.x - 9", False)],
)
def test_a_predict_that_depends_on_other_rows_is_refused(bind, mean, is_refused):
    predict = f"np.sort(({mean}).to_numpy()[:, None] + rng.normal(size=(len(rows), 200)))"
    model = bind(TEMPLATE.format(fit="{}", predict=predict))
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=500)})

    with pytest.raises(InputError, match="on the other rows") if is_refused else nullcontext():
        model.verify({}, rows)


def test_a_missing_method_is_named_at_once(bind):
    with pytest.raises(InputError, match=r"model\.python: .*no method fit"):
        bind("class Model: pass")


@pytest.mark.parametrize(
    ("read", "header"),
    [("rows['unit_price']", "Unit Price"), ("rows.price", "PRICE"), ("rows.Price", "Price")],
)
def test_the_code_gets_columns_as_it_spells_them(bind, read, header):
    fit, predict = f"{{'price': {read}.to_numpy()}}", f"np.outer({read}, [1, 2])"
    model, rows = bind(TEMPLATE.format(fit=fit, predict=predict)), pd.DataFrame({header: [3, 4]})

    posterior = model.fit(rows, seed=0).posterior

    assert posterior["price"].tolist() == [3, 4]
    assert next(model.predict(posterior, rows, seed=0)).tolist() == [[3, 6], [4, 8]]


def test_no_other_column_stands_in_for_the_outcome(bind):
    model = bind(TEMPLATE.format(fit="{}", predict="np.outer(rows['demand'], [1, 2])"))

    with pytest.raises(InputError, match="demand"):
        next(model.predict({}, pd.DataFrame({"demand": [3], "Demand": [4]}), seed=0))
