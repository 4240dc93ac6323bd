"""Find the options that a config sets and that its job would ignore."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pdt.errors import InputError
from pdt_flows.config import Config, JobConfig
from pdt_flows.simulator_config import SimulatorConfig

# A config keeps these when it is tried with another method or model, so a run only mentions them.
HARMLESS = (
    *("resampling.scheme", "resampling.count", "resampling.gap"),
    *("prior.kind", "features.draws", "device"),
)


@dataclass(frozen=True)
class Unused:
    """The options ``keys``, which are all ignored for one ``reason``."""

    keys: tuple[str, ...]
    reason: str

    @property
    def is_harmless(self) -> bool:
        return all(key in HARMLESS for key in self.keys)

    def __str__(self) -> str:
        return f"{', '.join(self.keys)}: not used, as {self.reason}"


def unused_options(config: Config | SimulatorConfig) -> list[Unused]:
    """Name each option once, under the first reason that applies to it."""
    reasons = _in_training(config) if isinstance(config, Config) else _in_simulating(config)
    found: list[Unused] = []
    for reason, keys in reasons:
        named = {key for each in found for key in each.keys}
        if given := tuple(key for key in keys.split() if key not in named and _is_set(config, key)):
            found.append(Unused(given, reason))
    return found


def refuse_unused(config: Config | SimulatorConfig) -> None:
    if refused := [str(each) for each in unused_options(config) if not each.is_harmless]:
        raise InputError("\n".join(refused))


def _in_training(config: Config) -> Iterator[tuple[str, str]]:
    """Yield each reason that holds, with the keys that it makes idle."""
    model, scheme = config.model, config.resampling.scheme
    stan_only = "inference.algorithm inference.iterations inference.options"
    draw_counts = "features.draws features.member_draws"
    refits = "resampling.count resampling.gap" + " resampling.scheme" * (
        config.resampling.column is None  # groups and times still mark rows that belong together
    )
    committee = "features.member_draws features.items"
    if model.draws:
        keys = f"{stan_only} inference.timeout {draw_counts} {refits} {committee}"
        yield "stored draws are never fitted", keys
        if config.loss.function is None:
            yield "this job runs no code of yours", "model.reads"
    if model.python:
        yield "a Python model chooses its own algorithm and draws", f"{stan_only} {draw_counts}"
    if config.method != "committee":
        if config.prior.kind != "bootstrap":
            yield f"method {config.method} makes no refits", f"{refits} {committee}"
        yield "only the committee has members and items", committee
    if config.method == "quantile":
        yield "method quantile has no prior", "prior.kind prior.weight"
    if scheme == "time":
        yield "each backtest has all of features.draws", "features.member_draws"
    else:
        yield "items need the scheme time", "features.items"
    if (config.features.member_draws or 0) > config.features.draws:
        yield "a refit has at most features.draws", "features.member_draws"
    if config.device == "cuda" and (config.method == "quantile" or config.loss.function):
        yield "method quantile and custom losses train on the CPU", "device"
    if model.stan and config.inference.algorithm in ("meanfield", "fullrank"):
        if config.inference.options.get("adapt_engaged") in (None, True):
            yield "ADVI picks its own unless adapt_engaged is false", "inference.options.eta"
        else:
            yield "adapt_engaged is false", "inference.options.adapt_iter"


def _in_simulating(config: SimulatorConfig) -> Iterator[tuple[str, str]]:
    if config.simulations.table is not None:
        keys = "simulations.chunk_size simulations.vectorised simulations.timeout"
        yield "simulations.table leaves nothing to simulate", keys
    else:
        yield "the simulator makes the simulations", "schedule.train.table"
    yield "a simulator's decisions have no outcomes", "schedule.evaluate"


def _is_set(config: JobConfig, key: str) -> bool:
    """A null or empty value asks for nothing."""
    value: Any = config
    for name in key.split("."):
        if isinstance(value, dict):
            value = value.get(name)
        elif name in getattr(value, "model_fields_set", ()):
            value = getattr(value, name)
        else:
            return False
    return value not in (None, {}, [])
