"""A Stan program, with its inputs and its way of predicting, as a model."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pdt.arrays import Array, spans
from pdt.errors import InputError, under
from pdt.models.blocks import block_rows, checked_draws, read_only, try_rows_apart
from pdt.models.forms import observed_rows
from pdt.models.inputs import Inputs, Specs
from pdt.models.protocol import Fit, Posterior
from pdt.models.source import Reads, Source, UserObject
from pdt.models.stan.compile import executable, syntax_error
from pdt.models.stan.generated import SIZED_BY_ROWS, Generator, refusal
from pdt.models.stan.inference import Inference, infer, thin
from pdt.models.stan.mismatches import data_mismatches, out_of_bounds, sized_by
from pdt.models.stan.probes import probe
from pdt.models.stan.program import Declaration, block_text, declarations, outputs, read_program
from pdt.tables.cells import numbers


@dataclass(frozen=True)
class StanModel:
    """Predicts with the user's ``function``, or else with the ``generated`` quantity.

    ``placeholders`` stand in for the hidden columns when Stan generates quantities.
    """

    program: Source
    inputs: Inputs
    inference: Inference
    function: UserObject | None
    generated: str | None
    placeholders: dict[str, float]

    @classmethod
    def bind(
        cls,
        program: Path,
        inputs: Specs,
        *,
        predict: str | None,
        generated: str | None,
        base: Path,
        inference: Inference,
        table: pd.DataFrame,
        hidden: tuple[str, ...],
        reads: Reads = (),
    ) -> Self:
        """Bind a program to the full ``table``, with all the checks that need no Stan.

        ``hidden`` is the outcome's column, and then the censoring flag's if there is one.
        """
        if (predict is None) == (generated is None):
            raise InputError("model: give either predict or generated, and not both")
        inference.check()
        with under("model.stan"):
            source = read_program(base / program)
        with under("model.predict"):
            function = None if predict is None else _read_function(predict, base, reads)
        if generated is not None:
            _require_generated(source, generated)
        declared = declarations(source, "data") or {}
        types = {name: "int" if each.type == "int" else "real" for name, each in declared.items()}
        bound = Inputs.bind(
            inputs, table=table, base=base, hidden=hidden, declared=types, reads=reads
        )
        placeholders = _placeholders(bound, declared, table) if generated else {}
        return cls(source, bound, inference, function, generated, placeholders)

    @property
    def columns(self) -> tuple[str, ...] | None:
        # Generated quantities need every input, even those that also read a hidden column.
        return self.inputs.columns_read(by_hidden_inputs=self.generated is not None)

    def prepare(self) -> None:
        executable(self.program)

    def fit(self, rows: pd.DataFrame, seed: int) -> Fit:
        return infer(
            executable(self.program),
            self.inputs.for_fitting(rows),
            self.inference,
            seed,
            parameters=list(self._declared("parameters")),
            only_parameters=self.generated is not None,
        )

    def fit_inputs(
        self, rows: pd.DataFrame, hidden: tuple[str, ...]
    ) -> tuple[object, pd.DataFrame]:
        read = self.inputs.columns_read(by_hidden_inputs=True)
        return replace(self, function=None), rows if read is None else rows[[*read, *hidden]]

    def thin(self, posterior: Posterior, n_draws: int) -> Posterior:
        return thin(posterior, n_draws)

    def statuses(self, rows: pd.DataFrame) -> Array:
        statuses = self.inputs.statuses(rows)
        usable = np.flatnonzero(statuses == "ok") if self.generated else np.empty(0, np.intp)
        if len(usable):
            # Stan would refuse a whole block for one value beyond its declared bounds.
            data = self.inputs.for_predicting(rows.iloc[usable])(slice(None))
            for name, declaration in self._declared("data").items():
                if name in data and self.inputs.variables[name].by_row:
                    for bound, broken in out_of_bounds(declaration, data[name], data):
                        failed = broken.reshape(len(usable), -1).any(axis=1)
                        statuses[usable[failed]] = f"input {name} breaks its bound {bound}"
        return statuses

    def predict(self, posterior: Posterior, rows: pd.DataFrame, seed: int) -> Iterator[Array]:
        if len(rows) == 0:
            return
        if self.function is not None:
            yield from self._predict_in_numpy(self.function, posterior, rows, seed)
        elif self.generated is not None:
            with self._generator(self.generated) as generator:
                yield from generator.predict(self._parameters(posterior), rows, seed)

    def verify(self, posterior: Posterior, rows: pd.DataFrame) -> None:
        if self.function is not None:
            try_rows_apart(partial(self.predict, posterior, seed=0), rows, self.function)
        if self.generated is None:
            return
        for reason in self._generated_mismatches():
            raise InputError(reason)
        with self._generator(self.generated) as generator:
            probe(generator, self._parameters(posterior), rows)

    def mismatches(self, table: pd.DataFrame) -> list[str]:
        """List all that disagrees between program, inputs and ``table``. Nothing is compiled."""
        error = syntax_error(self.program)
        if error and "Semantic error" not in error:
            return [error]  # what is read from such a text cannot be trusted
        return [*([error] if error else []), *self.data_mismatches(table), *self.unused_inputs()]

    def data_mismatches(self, table: pd.DataFrame) -> list[str]:
        """List the mismatches that are sure to fail a run, and that need no Stan to find."""
        rows = observed_rows(table, self.inputs.hidden[0])
        # An int input with fractions is a fault of the model here, not of single rows.
        inputs = self.inputs.with_fractions_allowed()
        statuses = inputs.statuses(rows)
        if not (statuses == "ok").any():
            reasons = "; ".join(pd.unique(statuses))
            return [f"no row has both an outcome and usable inputs. {reasons}".strip()]
        data = inputs.for_fitting(rows[statuses == "ok"])
        found = data_mismatches(self._declared("data"), data) + self._generated_mismatches()
        if declarations(self.program, "parameters") == {}:
            found.append(f"model.stan: {self.program.path} declares no parameters to fit")
        return found

    def _generated_mismatches(self) -> list[str]:
        if self.generated is None:
            return []
        parameters = self._declared("parameters")
        counts = {name for name, each in self.inputs.variables.items() if each.kind == "count"}
        reasons = []
        if sized := sized_by(parameters, counts):
            reasons.append(f"{SIZED_BY_ROWS} ({', '.join(sized)})")
        if exotic := [name for name, each in parameters.items() if not each.is_plain]:
            reasons.append(f"tuple and complex parameters are not supported ({', '.join(exotic)})")
        return [str(refusal(self.generated, reason)) for reason in reasons]

    def unused_inputs(self) -> list[str]:
        declared = declarations(self.program, "data")
        python = "\n".join(self.function.source.files.values()) if self.function else ""
        return [
            f"model.inputs.{name}: neither the program's data block nor predict has this name"
            for name in self.inputs.variables
            if declared is not None
            and name not in declared
            and not re.search(f"[\"']{re.escape(name)}[\"']", python)
        ]

    def _declared(self, block: str) -> dict[str, Declaration]:
        return declarations(self.program, block) or {}

    def _parameters(self, posterior: Posterior) -> Posterior:
        """Stan needs them in their declared order. One of size zero has no draws."""
        return {name: posterior[name] for name in self._declared("parameters") if name in posterior}

    @contextmanager
    def _generator(self, variable: str) -> Iterator[Generator]:
        compiled, timeout = executable(self.program), self.inference.timeout
        with tempfile.TemporaryDirectory(prefix="pdt-") as folder:
            yield Generator(
                compiled, variable, self.inputs, self.placeholders, timeout, Path(folder)
            )

    def _predict_in_numpy(
        self, function: UserObject, posterior: Posterior, rows: pd.DataFrame, seed: int
    ) -> Iterator[Array]:
        predict = function.load()
        arrays = {name: read_only(np.asfortranarray(draws)) for name, draws in posterior.items()}
        n_draws = len(next(iter(arrays.values())))
        inputs_of = self.inputs.for_predicting(rows)
        for span in spans(len(rows), block_rows(n_draws)):
            try:
                with function.running():
                    result = predict(dict(arrays), inputs_of(span), np.random.default_rng(seed))
            except InputError as error:
                raise InputError(f"{error}{self._hint(error.__cause__)}") from error
            yield checked_draws(result, span.stop - span.start, n_draws, function, predict)

    def _hint(self, cause: BaseException | None) -> str:
        if not isinstance(cause, KeyError):
            return ""
        variable = self.inputs.variables.get(str(cause).strip("'"))
        if variable is not None and variable.hidden:
            return ". That input reads the outcome or its censoring, which predict never sees"
        posterior, inputs = ", ".join(outputs(self.program)), ", ".join(self.inputs.visible)
        return f". The program's posterior has {posterior}; the inputs are {inputs}"


def _read_function(reference: str, base: Path, reads: Reads) -> UserObject:
    function = UserObject.read(reference, base, reads)
    if not callable(function.load()):
        raise function.error(f"{function.name} must be a function of (posterior, inputs, rng)")
    return function


def _require_generated(program: Source, variable: str) -> None:
    block = block_text(program, "generated quantities")
    if block is not None and variable not in re.findall(r"\w+", block):
        raise InputError(
            f"model.generated: {program.path} has no generated quantity called {variable!r}"
        )


def _placeholders(
    inputs: Inputs, declared: dict[str, Declaration], table: pd.DataFrame
) -> dict[str, float]:
    """Take the least outcome within the declared bounds: no count of trials lies below it."""
    outcome, *flags = inputs.hidden
    values = np.unique(numbers(observed_rows(table, outcome), outcome))
    constants = {
        name: np.asarray(variable.value).tolist()
        for name, variable in inputs.variables.items()
        if variable.kind == "constant"
    }
    for name, variable in inputs.variables.items():
        if variable.kind == "column" and variable.columns == (outcome,) and name in declared:
            for _, broken in list(out_of_bounds(declared[name], values, constants)):
                values = np.where(broken, np.inf, values)
    least = values.min(initial=np.inf)
    return {outcome: float(least) if np.isfinite(least) else 0.0} | dict.fromkeys(flags, 0.0)
