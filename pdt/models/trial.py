"""Try a model on a few rows, to find what a run would find only after its fits, or never."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pdt.errors import FitError, InputError
from pdt.models.protocol import Model, Posterior
from pdt.models.python import PythonModel
from pdt.models.scale import scale_mismatch
from pdt.models.stan import stand_in
from pdt.models.stan.inference import Inference
from pdt.models.stan.model import StanModel
from pdt.tables.cells import flags
from pdt.tables.columns import Columns

FITTED_ROWS = 1000
PREDICTED_ROWS = 300
SECONDS = 60.0
# NUTS finds its way on unscaled data, where optimisers stall. The second depth is for large models.
_TREE_DEPTHS = (10, 5)


def try_model(model: Model, training: pd.DataFrame, columns: Columns) -> str | None:
    """Raise an InputError for a fault of the model. Return a note if it could not be tried."""
    few, fault = _sample(training, FITTED_ROWS), None
    if isinstance(model, StanModel) and stand_in.is_plainly_sound(model, few):
        return None
    model.prepare()
    # A sound model may fail on a sample, so all the rows have the last word.
    for rows in [few, training][: 1 + (len(few) < len(training))]:
        try:
            _judge(model, _quick_fit(model, rows), rows, columns)
        except InputError as error:
            fault = error
        except FitError as error:
            if fault is None:
                reason = str(error).splitlines()[0].partition(";")[0].removesuffix(". On the last:")
                return f"predict was not tried, as a quick fit failed: {reason}"
        else:
            return None
    assert fault is not None
    raise fault


def _quick_fit(model: Model, rows: pd.DataFrame) -> Posterior:
    *first, last = _quick_forms(model)
    for form in first:
        try:
            return form.fit(rows, seed=0).posterior
        except FitError:
            continue
    return last.fit(rows, seed=0).posterior


def _quick_forms(model: Model) -> Iterator[Model]:
    """The config's own inference may be slow, or be cut short on purpose."""
    if isinstance(model, StanModel):
        inits = model.inference.options.get("inits")
        inits = inits[0] if isinstance(inits, list) else inits  # one for each chain
        options = {"chains": 1, "iter_sampling": stand_in.N_DRAWS, "inits": inits}
        for depth in _TREE_DEPTHS:
            quick = options | {"max_treedepth": depth}
            yield replace(
                model, inference=Inference("nuts", 300, quick, stand_in.N_DRAWS, SECONDS / 2)
            )
    elif isinstance(model, PythonModel):
        yield replace(model, timeout=min(model.timeout or SECONDS, SECONDS))
    else:
        yield model


def _judge(model: Model, posterior: Posterior, fitted: pd.DataFrame, columns: Columns) -> None:
    model.verify(posterior, fitted)
    rows = _sample(fitted, PREDICTED_ROWS)
    draws = np.vstack(list(model.predict(posterior, rows, seed=0)))
    if not np.isfinite(draws).any():
        raise InputError("the predictions are never finite numbers")
    if columns.censored is not None:
        exact = ~flags(rows, columns.censored)
        draws, rows = draws[exact], rows[exact]
    fitted_to = {}
    if isinstance(model, StanModel) and len(rows):
        fitted_to = stand_in.other_observed_data(model, rows)
    if mismatch := scale_mismatch(draws, rows, columns.outcome, fitted_to):
        raise InputError(mismatch)


def _sample(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]
