"""Turn a config into a job and its table, with every check that needs no server and no fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdt.decisions import losses
from pdt.decisions.constraints import Feasible
from pdt.decisions.named_losses import LOSSES
from pdt.decisions.summary import valid_costs
from pdt.errors import InputError, under
from pdt.learning.learner import Learner
from pdt.learning.resampling import Resampling
from pdt.models.inputs import named_columns
from pdt.models.protocol import Model
from pdt.models.python import PythonModel
from pdt.models.reads import hash_files
from pdt.models.source import Reads, UserFunction, UserObject
from pdt.models.stan.inference import Inference
from pdt.models.stan.model import StanModel
from pdt.models.stored import StoredDraws
from pdt.models.trial import try_model
from pdt.pipeline.as_of import as_of, days_of
from pdt.pipeline.items import cased_names
from pdt.pipeline.job import GROUP, Job, costs_in, default_member_draws
from pdt.pipeline.loss_check import check_loss
from pdt.pipeline.rows import check_decidable, divide, table_faults, trains
from pdt.storage.location import Location
from pdt.tables.cells import numbers
from pdt.tables.columns import Columns
from pdt.tables.files import read_table
from pdt_flows.config import Config
from pdt_flows.stored_draws import DRAWS, with_draws
from pdt_flows.unused import unused_options


class Checked(NamedTuple):
    n_training: int
    n_deciding: int
    notes: list[str]


@dataclass
class _Findings:
    """Gathers the faults, so that one error lists them all. Notes stop no job."""

    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def attempt(self, key: str, trial: Callable[..., str | None], *arguments: Any) -> None:
        try:
            if note := trial(*arguments):
                self.notes.append(f"{key}: {note}")
        except InputError as error:
            self.faults.append(f"{key}: {error}")

    @contextmanager
    def raised(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.faults.append(str(error))
        if self.faults:
            raise InputError("\n".join(self.faults))


def bind(config: Config) -> tuple[Job, pd.DataFrame]:
    """Raise one error that lists every mismatch."""
    found = _Findings()
    with found.raised():
        return _bind(config, found, thorough=False)


def check(config: Config, *, thorough: bool = False) -> Checked:
    """Raise what a run would before its fits.

    ``thorough`` also has Stan parse the program, tries the model, and lets no idle option pass.
    """
    found = _Findings()
    with found.raised():
        job, table = _bind(config, found, thorough=thorough)
        training, deciding, _ = divide(table, job)
        if thorough:
            rows = training.drop(columns=GROUP)
            found.attempt("model", try_model, job.model, rows, job.columns)
            found.attempt("data", check_decidable, deciding, job)
    return Checked(len(training), len(deciding), found.notes)


def has_dates(config: Config) -> bool:
    """Tell whether the column of times holds dates, and not only numbers."""
    table = _table(config, losses.SquaredLoss())
    return days_of(table, config.resampling.column or "", config.schedule.timezone) is not None


def _bind(config: Config, found: _Findings, *, thorough: bool) -> tuple[Job, pd.DataFrame]:
    """Raise the faults that leave no job to build, and add the others to ``found``."""
    for unused in unused_options(config):
        (found.notes if unused.is_harmless and not thorough else found.faults).append(str(unused))
    with under("model.reads"):
        reads = hash_files(config.model.reads or (), config.folder)
    loss = _loss(config, reads)
    with under("decision"):
        feasible = Feasible(*config.decision.bounds, config.decision.step)
    if config.prior.kind == "bootstrap" and (config.method != "paper" or config.model.draws):
        raise InputError(
            "prior.kind: bootstrap needs method: paper, and a model that can be refitted"
        )
    resampling = Resampling(**config.resampling.model_dump())
    if config.prior.kind == "bootstrap" and "scheme" not in config.resampling.model_fields_set:
        resampling = replace(resampling, scheme="bootstrap")
    table = _table(config, loss)
    columns = _columns(config, table)
    faults = table_faults(table, columns, resampling)
    if not faults and config.loss.function:
        outcomes = numbers(table, columns.outcome)[trains(table, columns)]
        found.attempt("loss.function", check_loss, loss, outcomes, feasible)
    if resampling.scheme == "time" and config.features.items and not columns.items:
        faults.append("features.items: not used, as no item has more than one row")
    try:
        model, table = _model(config, table, columns, reads)
        if isinstance(model, StanModel) and thorough:
            faults += model.mismatches(table)
        elif isinstance(model, StanModel):
            faults += model.data_mismatches(table)
            found.notes += model.unused_inputs()
    except InputError as error:
        faults += [] if any(fault in str(error) for fault in faults) else [str(error)]
    if faults:
        raise InputError("\n".join(faults))

    features, costs = config.features, costs_in(table, loss)
    levels = np.ravel(loss.for_rows(costs[valid_costs(costs)]).levels)
    member_draws = features.member_draws or default_member_draws(
        features.draws, resampling.count, levels
    )
    learner = Learner(config.method, config.prior.weight, config.seed)
    job = Job(
        columns, model, loss, feasible, resampling, learner, config.prior.kind,
        min(member_draws, features.draws), features.quantiles,
    )  # fmt: skip
    return job, table


def _loss(config: Config, reads: Reads) -> losses.Loss:
    section = config.loss
    with under("loss"):
        if section.function is not None:
            function = UserObject.read(section.function, config.folder, reads)
            function.load()
            return losses.CustomLoss(UserFunction(function))
        return LOSSES[section.name](**section.model_dump(exclude={"name"}, exclude_none=True))


def _table(config: Config, loss: losses.Loss) -> pd.DataFrame:
    data, resampling = config.data, config.resampling
    inputs, levels = named_columns(config.model.inputs)
    roles = [*data.id, data.outcome, data.split, data.censored, resampling.column, *data.keep]
    roles += config.features.items or []
    text = [
        *data.id,
        *levels,
        data.split,
        resampling.column if resampling.scheme == "groups" else None,
    ]
    if data.outcome in (*data.id, *data.keep, *loss.cost_columns):
        raise InputError(f"data.outcome: {data.outcome!r} cannot also be an id, kept or a cost")
    with Location.of(data.path, config.folder).as_local() as path:
        return read_table(
            path,
            columns=[name for name in (*roles, *inputs, *loss.cost_columns) if name],
            text_columns=[name for name in text if name],
        )


def _columns(config: Config, table: pd.DataFrame) -> Columns:
    data, resampling = config.data, config.resampling
    numeric = [name for name in table.columns if pd.api.types.is_numeric_dtype(table[name])]
    items = config.features.items
    if items is None:
        items = [name for name in data.id if name != resampling.column]
    if resampling.scheme != "time" or (items and not table.duplicated(items).any()):
        items = []
    roles, cased = (data.outcome, data.split, data.censored), cased_names(table, items)
    return Columns(tuple(data.id), *roles, tuple(data.keep), tuple(numeric), tuple(items), cased)


def _model(
    config: Config, table: pd.DataFrame, columns: Columns, reads: Reads
) -> tuple[Model, pd.DataFrame]:
    section, base = config.model, config.folder
    if section.draws:  # first, as draws with no labels go by their place in the whole table
        with under("model.draws"):
            table = with_draws(config, table)
    if (day := config.data.as_of) is not None:
        time, zone = config.resampling.column or "", config.schedule.timezone
        table = as_of(table, day, time=time, outcome=columns.outcome, zone=zone)
    if section.python is not None:
        timeout = config.inference.timeout
        return PythonModel.bind(
            section.python, base=base, hidden=columns.hidden, timeout=timeout, reads=reads
        ), table
    if section.stan is None:
        return StoredDraws(DRAWS), table
    inference = Inference(**config.inference.model_dump(), n_draws=config.features.draws)
    model = StanModel.bind(
        Path(section.stan).expanduser(),
        section.inputs,
        predict=section.predict,
        generated=section.generated,
        base=base,
        inference=inference,
        table=table,
        hidden=columns.hidden,
        reads=reads,
    )
    return model, table
