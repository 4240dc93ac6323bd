"""``pdt.load`` runs nothing that a folder holds."""

from dataclasses import replace

import numpy as np
import pytest
from doc_pages import ROOT
from stored_samples import choice

import pdt
from pdt.models.source import UserFunction, UserObject
from pdt.storage import saved

V1 = ROOT / "tests" / "stored" / "v1"
TELLTALE = """
from pathlib import Path

Path(__file__).with_name("ran").touch()


def cost(theta, action):
    return (action == "treat") + 0.0 * theta[:, 0]
"""


@pytest.mark.parametrize(
    "load",
    [pdt.load, lambda path: pdt.load(path, cost=choice), lambda p: pdt.amortized.load(p, abs)],
)
def test_a_policy_whose_cost_is_stored_code_is_refused_and_not_run(load, tmp_path):
    (tmp_path / "cost.py").write_text(TELLTALE)
    policy = pdt.load(V1 / "policies" / "choices", cost=choice)
    # Building a policy tries its cost, so the cost is put in afterwards.
    object.__setattr__(policy, "cost", UserFunction(UserObject.read("cost.py:cost", tmp_path)))
    policy.save(tmp_path / "policy")

    with pytest.raises(pdt.InputError, match=r"holds code \(cost\.py\).*load_run"):
        load(tmp_path / "policy")

    assert not (tmp_path / "ran").exists()


def test_a_maker_whose_loss_is_stored_code_is_refused(tmp_path):
    (tmp_path / "cost.py").write_text(TELLTALE)
    maker = pdt.load(V1 / "makers" / "custom", np.subtract)
    loss = pdt.CustomLoss(UserFunction(UserObject.read("cost.py:cost", tmp_path)))
    replace(maker, rule=replace(maker.rule, loss=loss)).save(tmp_path / "maker")

    with pytest.raises(pdt.InputError, match="holds code"):
        pdt.load(tmp_path / "maker")


def test_the_files_that_a_run_keeps_are_named():
    python, stan = (pdt.load_run(V1 / name) for name in ("outputs/python-model", "run"))

    assert saved.code_files(python) == ["model.py", "spread.py"]
    assert saved.code_files(stan) == ["model.stan", "predict.py"]
    assert saved.code_files(pdt.load_run(V1 / "outputs/stored-draws")) == []
