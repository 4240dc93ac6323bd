"""Turn a simulator's config into a job, with every check that needs no simulation."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pdt.amortized.actions import Actions, Box, Choices, Interval
from pdt.amortized.costs import Cost
from pdt.amortized.job import STATUS, SimulatorJob
from pdt.amortized.policy import N_PROBES, probe
from pdt.amortized.run import policy_columns
from pdt.amortized.simulating import SimulationPlan
from pdt.amortized.simulations import Simulations, apply_target
from pdt.arrays import Array
from pdt.errors import InputError, under
from pdt.models.reads import hash_files
from pdt.models.source import Reads, UserFunction, UserObject
from pdt.pipeline.loss_check import TURN_IT, is_hill
from pdt.randomness import Purpose, stream
from pdt.storage.location import Location
from pdt.storage.publishing import RUN_NAMES
from pdt.tables.cells import refuse_totals
from pdt.tables.columns import Columns, refuse_clashes
from pdt.tables.files import to_frame
from pdt.tables.folders import read_rows
from pdt.tables.headers import match_headers
from pdt.tables.pieces import schema_of
from pdt.tables.shards import find_files
from pdt_flows.simulator_config import SimulatorConfig
from pdt_flows.unused import refuse_unused

SIMULATIONS = "simulations"
NAMES = [*RUN_NAMES, SIMULATIONS]


def bind(config: SimulatorConfig) -> tuple[SimulatorJob, SimulationPlan | Simulations]:
    """Return the job, and what to simulate or else the stored simulations."""
    refuse_unused(config)
    with under("simulations.reads"):
        reads = hash_files(config.simulations.reads, config.folder)
    job = _job(config, reads)
    source: SimulationPlan | Simulations
    if config.simulations.table is None:
        source = _plan(config, reads)
        theta = _prior_sample(source, job)
    else:
        with under("simulations.table"):
            source = _stored(Location.of(config.simulations.table, config.folder), job)
            theta = source.usable(N_PROBES)[0]
    with under("decision"):
        probe(job.cost, job.actions, apply_target(theta, job.target))
    with under("observations"):
        _check_observations(config, job)
    return job, source


def check(config: SimulatorConfig) -> None:
    """Raise what ``bind`` does, and also name a cost that is a profit."""
    job, source = bind(config)
    if isinstance(source, SimulationPlan):
        theta = _prior_sample(source, job)
    else:
        theta = source.usable(N_PROBES)[0]
    if (ends := config.decision.actions.interval) is not None:
        cases = apply_target(theta, job.target)
        if is_hill(Cost(job.cost).table(cases, np.linspace(*ends, 51))):
            raise InputError(
                f"decision.cost: it is a profit: it is lowest at an end of the interval. {TURN_IT}"
            )


def observations_of(config: SimulatorConfig) -> Location | None:
    path = config.observations.path
    return None if path is None else Location.of(path, config.folder)


def split(stored: Simulations, job: SimulatorJob, n_test: int) -> tuple[pa.Table, pa.Table]:
    """Return stored simulations in random order: those to train on, and those for the report."""
    n_rows = len(stored.x)
    order = stream(job.seed, Purpose.RESAMPLE).permutation(n_rows)
    table, n_test = job.to_table(stored).take(order), min(n_test, n_rows // 5)
    return table.slice(n_test), table.slice(0, n_test)


def _job(config: SimulatorConfig, reads: Reads) -> SimulatorJob:
    names, decision, rows = config.simulations, config.decision, config.observations
    target = (
        _function(config, "decision.target", decision.target, reads) if decision.target else None
    )
    return SimulatorJob(
        parameters=tuple(names.parameters),
        columns=Columns(tuple(rows.id), "", keep=tuple(rows.keep), numeric=tuple(names.summaries)),
        cost=_function(config, "decision.cost", decision.cost, reads),
        target=target,
        actions=_actions(config),
        method=config.method,
        seed=config.seed,
    )


def _function(
    config: SimulatorConfig, key: str, reference: str | None, reads: Reads
) -> UserFunction:
    with under(key):
        definition = UserObject.read(reference or "", config.folder, reads)
        if not callable(definition.load()):
            raise definition.error(f"{definition.name} is not a function")
        return UserFunction(definition)


def _actions(config: SimulatorConfig) -> Actions:
    section = config.decision.actions
    with under("decision.actions"):
        if section.interval is not None:
            return Interval(*section.interval)
        if section.box is not None:
            return Box(*zip(*section.box, strict=True))
        return Choices(tuple(section.choices or ()))


def _plan(config: SimulatorConfig, reads: Reads) -> SimulationPlan:
    section = config.simulations
    return SimulationPlan(
        _function(config, "simulations.prior", section.prior, reads),
        _function(config, "simulations.simulator", section.simulator, reads),
        config.seed,
        section.chunk_size,
        section.vectorised,
        section.timeout,
    )


def _prior_sample(plan: SimulationPlan, job: SimulatorJob) -> Array:
    with under("simulations.prior"):
        theta = replace(plan, chunk_size=N_PROBES).draw(stream(0, Purpose.SIMULATE))
        if theta.shape[1] != len(job.parameters):
            raise InputError(
                f"it returns {theta.shape[1]} parameters, but {len(job.parameters)} are named"
            )
    return theta


def _stored(place: Location, job: SimulatorJob) -> Simulations:
    required = job.parameters + job.columns.numeric
    table = read_rows(place, required, numeric=required)
    names = match_headers(table.column_names, place, required=required, optional=[STATUS])
    refuse_totals(table, required, place, lambda: [table])
    return job.from_table(to_frame(table.rename_columns(names)))


def _check_observations(config: SimulatorConfig, job: SimulatorJob) -> None:
    columns = job.columns
    refuse_clashes(columns.copied, policy_columns(job.actions))
    if rows := observations_of(config):
        first, required = find_files(rows)[0], columns.copied + columns.numeric
        match_headers(schema_of(first, required).names, first.file, required=required)
