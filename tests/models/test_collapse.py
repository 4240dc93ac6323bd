"""A posterior that is many copies of a few draws gets a warning."""

import pandas as pd
import pytest

from pdt.models.python import PythonModel

CODE = """import numpy as np
rng = np.random.default_rng(0)
class Model:
    def fit(self, rows, seed):
        return {posterior}
    def predict(self, posterior, rows, rng):
        return rng.normal(size=(len(rows), 1000))
"""


@pytest.mark.parametrize(
    ("posterior", "warning"),
    [
        ("dict(mu=np.full(1000, 0.3), beta=np.tile([1.0, 2.0], (1000, 1)))", "all 1000 posterior"),
        ("dict(beta=np.tile([[1.0], [2.0]], 1000), names=['a', 'b'], scale=2.0)", "copies of one"),
        ("dict(mu=np.ones((4, 250)))", "copies of one"),
        ("dict(mu=np.repeat(rng.normal(size=40), 25))", "only 40 of the 1000"),
        ("dict(mu=rng.normal(size=1000), known_sd=np.ones(1000))", None),
        ("dict(mean=0.3, sd=0.1)", None),
        ("dict(rate=np.ones(1000), items=np.arange(1000).astype(str))", None),
        ("dict(rate_by_item=rng.poisson(1, 300) / 7)", None),
    ],
)
def test_a_python_models_copies_of_draws_are_noticed(posterior, warning, tmp_path):
    (tmp_path / "model.py").write_text(CODE.format(posterior=posterior))
    model = PythonModel.bind("model.py:Model", base=tmp_path, hidden=("y",), timeout=None)

    warnings = model.fit(pd.DataFrame({"y": range(5)}), seed=0).diagnostics.warnings

    assert [warning in each for each in warnings] == ([True] if warning else [])
