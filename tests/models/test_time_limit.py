"""A Python model's fit runs in a child process, so that it can be ended."""

import os
import signal
import time

import pandas as pd
import pytest
from operating import is_alive, wait_for

from pdt.errors import FitError, PdtError
from pdt.models.python import PythonModel

ROWS = pd.DataFrame({"y": [1.0, 2.0]})
CODE = """
import ctypes, multiprocessing, os, pathlib, time

class Model:
    def fit(self, rows, seed):
        {body}
    def predict(self, posterior, rows, rng): ...

def start_a_sampler():
    sampler = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
    sampler.start()
    pathlib.Path(__file__).with_name("sampler").write_text(str(sampler.pid))

def square(x):
    return x * x
"""


@pytest.fixture
def fit(tmp_path):
    def fit(body, **options):
        (tmp_path / "model.py").write_text(CODE.format(body=body))
        model = PythonModel.bind("model.py:Model", base=tmp_path, hidden=("y",), **options)
        return model.fit(ROWS, seed=0).posterior

    return fit


def test_a_fit_that_hangs_in_native_code_is_ended_with_its_children(fit, tmp_path):
    fit("return {}")  # the child has started
    started = time.monotonic()

    with pytest.raises(FitError, match=r"Model\.fit did not finish within 1 s.*inference\.timeout"):
        # PyDLL keeps the interpreter's lock, so no Python code can run meanwhile.
        fit("start_a_sampler(); ctypes.PyDLL(None).sleep(600)", timeout=1)

    assert time.monotonic() - started < 4
    wait_for(lambda: not is_alive((tmp_path / "sampler").read_text()), seconds=10)


def test_a_crash_is_named_though_a_sampler_outlives_it(fit):
    with pytest.raises(PdtError, match="crashed"):
        fit("start_a_sampler(); os._exit(1)")


def test_a_fit_may_have_a_pool_of_processes(fit):
    body = "with multiprocessing.get_context('fork').Pool(2) as p: return {'a': p.map(square, [3])}"

    assert fit(body)["a"].tolist() == [9]


def test_fits_share_one_child_which_is_replaced_if_it_has_gone(fit):
    body = "return {'pid': os.getpid()}"
    first, second = (int(fit(body, timeout=each)["pid"]) for each in (60, float("inf")))
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)

    assert first == second != os.getpid()
    assert fit(body)["pid"] != first
    assert fit(body, timeout=None)["pid"] == os.getpid()
