"""A model that the user writes in Python."""

import inspect
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pdt.arrays import Array, spans, to_numpy
from pdt.errors import FitError, InputError, PdtError, under
from pdt.models.blocks import block_rows, checked_draws, try_rows_apart
from pdt.models.child import Child, CrashedError, TimedOutError
from pdt.models.collapse import collapse_warning, collapsed_axes
from pdt.models.diagnostics import Diagnostics
from pdt.models.inputs import without
from pdt.models.protocol import FIT_SECONDS, Fit, Posterior
from pdt.models.source import Reads, UserObject
from pdt.models.spelling import as_spelled_in

_thread = threading.local()  # keeps its child, so that only the first fit waits for imports


@dataclass(frozen=True)
class PythonModel:
    """An object, or a class, with ``fit(rows, seed)`` and ``predict(posterior, rows, rng)``.

    It may add ``statuses(rows)``, to turn away rows that it cannot predict. With a ``timeout``,
    in seconds, ``fit`` runs in a child process.
    """

    definition: UserObject
    hidden: tuple[str, ...]
    timeout: float | None = FIT_SECONDS

    @classmethod
    def bind(
        cls,
        reference: str,
        *,
        base: Path,
        hidden: tuple[str, ...],
        timeout: float | None = FIT_SECONDS,
        reads: Reads = (),
    ) -> Self:
        """Read ``file.py:name``, and check that it has the two methods."""
        with under("model.python"):
            model = cls(UserObject.read(reference, base, reads), hidden, timeout)
            model.prepare()
        return model

    @property
    def columns(self) -> None:
        return None

    def prepare(self) -> None:
        instance = self._instance()
        for method, arguments in (("fit", "rows, seed"), ("predict", "posterior, rows, rng")):
            if not callable(getattr(instance, method, None)):
                name = self.definition.name
                raise self.definition.error(f"{name} has no method {method}({arguments})")

    def fit(self, rows: pd.DataFrame, seed: int) -> Fit:
        if self.timeout is None:
            return self._fit_here(rows, seed)
        if not hasattr(_thread, "child"):
            _thread.child = Child(PythonModel._fit_here)
        name = f"{self.definition.name}.fit"
        try:
            fit: Fit = _thread.child.call(self, rows, seed, timeout=self.timeout)
        except TimedOutError:
            raise FitError(
                f"{name} did not finish within {self.timeout:g} s; raise inference.timeout"
            ) from None
        except CrashedError:
            raise PdtError(f"the process that ran {name} crashed; is memory short?") from None
        return fit

    def fit_inputs(
        self, rows: pd.DataFrame, hidden: tuple[str, ...]
    ) -> tuple[object, pd.DataFrame]:
        return self, rows

    def thin(self, posterior: Posterior, n_draws: int) -> Posterior:
        return posterior

    def statuses(self, rows: pd.DataFrame) -> Array:
        statuses = getattr(self._instance(), "statuses", None)
        if statuses is None or len(rows) == 0:
            return np.array(["ok"], dtype=object).repeat(len(rows))
        with self.definition.running(statuses):
            result = np.asarray(statuses(self._blind(rows)), dtype=object)
        if result.shape != (len(rows),) or pd.api.types.infer_dtype(result, False) != "string":
            message = 'statuses must return one text for each row: "ok", or a reason'
            raise self.definition.error(message, statuses)
        return result

    def predict(self, posterior: Posterior, rows: pd.DataFrame, seed: int) -> Iterator[Array]:
        if len(rows) == 0:
            return
        predict = self._instance().predict
        rows = self._blind(rows)

        def draw(span: slice, n_draws: int | None) -> Array:
            block = rows.iloc[span].reset_index(drop=True)
            with self.definition.running(predict):
                result = predict(dict(posterior), block, np.random.default_rng(seed))
            return checked_draws(result, len(block), n_draws, self.definition, predict)

        # The model sets its own number of draws, and that sets the size of a block.
        n_draws = draw(slice(0, 3), None).shape[1]
        for span in spans(len(rows), block_rows(n_draws)):
            yield draw(span, n_draws)

    def verify(self, posterior: Posterior, rows: pd.DataFrame) -> None:
        try_rows_apart(partial(self.predict, posterior, seed=0), rows, self.definition)

    def _fit_here(self, rows: pd.DataFrame, seed: int) -> Fit:
        fit = self._instance().fit
        with self.definition.running(fit):
            result = fit(self._spelled(rows), seed)
        posterior = self._checked_posterior(result, fit)
        warnings = self._collapse_warning(posterior, rows)
        return Fit(posterior, Diagnostics("python", seeds=(seed,), warnings=warnings))

    def _collapse_warning(self, posterior: Posterior, rows: pd.DataFrame) -> tuple[str, ...]:
        """An axis of few values may run over items that are alike, and not over draws."""
        for length, n_distinct in collapsed_axes(posterior):
            with suppress(InputError):  # `verify` reports it
                n_draws = next(self.predict(posterior, rows.iloc[:3], seed=0)).shape[1]
                if n_draws % length == 0 or n_distinct <= length / 100:
                    return collapse_warning(length, n_distinct)
        return ()

    def _instance(self) -> Any:
        definition = self.definition.load()
        return self.definition.call() if inspect.isclass(definition) else definition

    def _blind(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self._spelled(without(rows, self.hidden))

    def _spelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        return as_spelled_in(self.definition.source, rows, self.hidden).reset_index(drop=True)

    def _checked_posterior(self, result: Any, fit: object) -> Posterior:
        if not isinstance(result, Mapping):
            message = f"fit must return a dict of arrays, but returned {result!r:.80}"
            raise self.definition.error(message, fit)
        posterior = {}
        for name, value in result.items():
            with self.definition.running(fit):
                array = to_numpy(value)
            if array.dtype == object and all(isinstance(item, str) for item in array.flat):
                array = array.astype(str)  # labels from pandas, which can be stored only as text
            if not isinstance(name, str) or array.dtype == object:
                message = f"fit must return arrays by name, but its {name!r} is {value!r:.80}"
                raise self.definition.error(message, fit)
            posterior[name] = array
        return posterior
