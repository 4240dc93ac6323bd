"""Predict through a program's generated quantities, with no refit."""

import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pdt.arrays import Array, spans
from pdt.errors import InputError
from pdt.forecasts.stan_csv import read_stan_csv
from pdt.models.blocks import block_rows
from pdt.models.inputs import Inputs
from pdt.models.protocol import Posterior
from pdt.models.stan.files import SIGNIFICANT_FIGURES, stan_message, write_data, write_parameters

# Shorter blocks are padded, so Stan never sees fewer rows than the probes have tried.
FEWEST_ROWS = 32
# Each call reads all the parameters again, so a block is large.
_BLOCK_VALUES = 2_000_000
_MOST_CALLS_PER_BLOCK = 64
_TOLERATED_LOSS = 0.01

SIZED_BY_ROWS = "its parameters are sized by the rows, so a fit has no values for other rows"


def refusal(variable: str, reason: str) -> InputError:
    return InputError(
        f"model.generated: {variable} cannot be used to predict: {reason}\n"
        "Change the program, or give model.predict, a NumPy function, in its place"
    )


@dataclass(frozen=True)
class Generator:
    """Runs the generated quantities on the draws that lie in ``folder``."""

    executable: Path
    variable: str
    inputs: Inputs
    placeholders: Mapping[str, float]
    timeout: float | None
    folder: Path

    def load(self, parameters: Posterior, *, omit_last: bool = False) -> None:
        write_parameters(self.folder / "parameters.csv", parameters, omit_last=omit_last)

    def blind(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Stan needs an outcome for each row, so it gets the same placeholder for all."""
        return rows.assign(**self.placeholders)

    def predict(self, parameters: Posterior, rows: pd.DataFrame, seed: int) -> Iterator[Array]:
        self.load(parameters)
        n_draws = len(next(iter(parameters.values())))
        rows = self.blind(rows)
        for span in spans(len(rows), block_rows(n_draws, _BLOCK_VALUES)):
            draws = self._isolating_failures(rows.iloc[span], n_draws, seed)
            yield from (draws[part] for part in spans(len(draws), block_rows(n_draws)))

    def run(self, rows: pd.DataFrame, seed: int) -> tuple[Array, str]:
        """Return draws (n_rows, n_draws) for ``rows`` just as they are, and what Stan said."""
        padded = rows.iloc[np.arange(max(len(rows), FEWEST_ROWS)) % len(rows)]
        write_data(self.folder / "data.json", self.inputs.for_fitting(padded))
        said = self._call_stan(seed)
        draws = read_stan_csv(self.folder / "output.csv", [self.variable])[self.variable]
        if draws.shape[1:] != (len(padded),):
            reason = f"it must hold one value a row, but has size {list(draws.shape[1:])}"
            raise refusal(self.variable, f"{reason} for {len(padded)} rows")
        return np.ascontiguousarray(draws.T[: len(rows)], dtype=np.float64), said

    def _isolating_failures(self, rows: pd.DataFrame, n_draws: int, seed: int) -> Array:
        """An exception at one row costs others their draw too, so halve a block that has many."""
        draws = np.empty((len(rows), n_draws))
        pending = [(0, len(rows))]
        for _ in range(_MOST_CALLS_PER_BLOCK):
            start, stop = pending.pop()
            draws[start:stop] = self.run(rows.iloc[start:stop], seed)[0]
            lost = np.isnan(draws[start:stop]).any(axis=0).mean()
            if lost > _TOLERATED_LOSS and stop - start > 1:
                pending += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
            if not pending:
                break
        return draws

    def _call_stan(self, seed: int) -> str:
        # cmdstanpy would need the fit's own output files, which a saved run does not keep.
        command = [
            str(self.executable),
            *("generate_quantities", "fitted_params=parameters.csv", "data", "file=data.json"),
            *("random", f"seed={seed % 2**32}"),
            *("output", "file=output.csv", f"sig_figs={SIGNIFICANT_FIGURES}"),
        ]
        try:
            stan = subprocess.run(
                command,
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            reason = f"one block of rows took more than inference.timeout, {self.timeout:g} s"
            raise refusal(self.variable, reason) from None
        if "Mismatch between model and fitted_parameters" in stan.stdout:
            raise refusal(self.variable, SIZED_BY_ROWS)
        said = stan_message(stan.stdout)
        if stan.returncode:
            reason = f"Stan fails on a block of rows with a placeholder outcome:\n{said}"
            raise refusal(self.variable, reason)
        return said
