"""Read a config from YAML, with the command line's overrides."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pdt.errors import InputError
from pdt.storage.access_keys import take_keys
from pdt_flows.config import LOSS_PARAMETERS, Config, JobConfig
from pdt_flows.overrides import is_under, key_of, refuse_idle
from pdt_flows.simulator_config import SimulatorConfig

MAX_BYTES = 1_000_000

C = TypeVar("C", bound=JobConfig)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_document(self, node: yaml.Node) -> Any:
        _check_expanded_size(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _check_expanded_size(root: yaml.Node) -> None:
    """A few lines of aliases to aliases can stand for gigabytes."""
    size, waiting = 0, [root]
    while waiting:
        node = waiting.pop()
        size += len(node.value)
        if size > MAX_BYTES:
            raise ValueError(f"its aliases expand to over the limit of {MAX_BYTES:,} bytes")
        if isinstance(node, yaml.MappingNode):
            waiting.extend(itertools.chain.from_iterable(node.value))
        elif isinstance(node, yaml.SequenceNode):
            waiting.extend(node.value)


# YAML 1.1 reads 1e-4 as text; YAML 1.2, and everybody else, as a number.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+0123456789."),
)


def read_config(kind: type[C], path: Path | None, overrides: Sequence[str] = ()) -> C:
    """Read ``path``. Each of the ``overrides`` has the form ``key.path=value``."""
    return _validate(kind, read_values(path, overrides), path)


def read_any_config(path: Path, overrides: Sequence[str] = ()) -> Config | SimulatorConfig:
    if "simulations" in (values := read_values(path, overrides)):
        return _validate(SimulatorConfig, values, path)
    return _validate(Config, values, path)


def read_job_settings(path: Path | None, overrides: Sequence[str] = ()) -> JobConfig:
    """Read where to run a job whose other settings are fixed."""
    if fixed := [key for key in map(key_of, overrides) if not is_under(key, ["cluster", "device"])]:
        nearest = _nearest(
            fixed[0], [key for key in _keys(JobConfig) if is_under(key, ["cluster"])]
        )
        refuse_idle(
            fixed, "only cluster applies here" + f"; did you mean {nearest}?" * bool(nearest)
        )
    return read_shared(path, overrides)


def read_shared(path: Path | None, overrides: Sequence[str]) -> JobConfig:
    """Pass over the sections that only training reads, but refuse one that no config has."""
    skipped = {*Config.model_fields, *SimulatorConfig.model_fields} - {*JobConfig.model_fields}
    values = read_values(path, overrides)
    return _validate(JobConfig, {k: v for k, v in values.items() if k not in skipped}, path)


def _validate(kind: type[C], values: dict[str, Any], path: Path | None) -> C:
    try:
        config = kind.model_validate(values)
    except ValidationError as error:
        faults = "\n".join(_describe(kind, fault) for fault in error.errors())
        raise InputError(f"{path or 'the options'}: {faults}") from None
    if path is not None:
        config._folder = path.absolute().parent
    return config


def read_values(path: Path | None, overrides: Sequence[str] = ()) -> dict[str, Any]:
    values = {} if path is None else _read_file(path)
    for override in overrides:
        _apply(values, override)
    return values


def _read_file(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a config")
        with path.open("rb") as file:
            values = _parse(file, path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold sections such as data, model and loss")
    return values


def _parse(source: Any, name: object) -> Any:
    try:
        return yaml.load(source, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid YAML: {error}") from None


def _apply(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"--set {override} must have the form key.path=value")
    *sections, last = key.strip().split(".")
    for section in sections:
        if values.get(section) is None:
            values[section] = {}
        values = values[section]
        if not isinstance(values, dict):
            raise InputError(f"--set {key}: {section} is not a section")
    value = _parse(text, f"--set {key}")
    # Another loss takes other parameters, so those of the file's loss go with its name.
    if (sections, last) == (["loss"], "name") and value != values.get("name"):
        for parameter in LOSS_PARAMETERS.get(str(values.get("name")), []):
            values.pop(parameter, None)
    values[last] = value


def _describe(kind: type[BaseModel], fault: ErrorDetails) -> str:
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{place} is required"
    if fault["type"] == "extra_forbidden":
        return _of_unknown_key(kind, place, fault["input"])
    if fault["type"] == "value_error":
        return f"{place}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    given = take_keys(repr(fault["input"]))
    return f"{place}: {fault['msg'].replace('Input should', 'must')}, not {given:.60}"


def _of_unknown_key(kind: type[BaseModel], place: str, value: Any) -> str:
    """Suggest the same key in another section, or a like one in this section, or in any."""
    keys, whole = list(_keys(kind)), place
    while isinstance(value, dict) and len(value) == 1:
        [(name, value)] = value.items()
        whole += f".{name}"
    section, _, name = place.rpartition(".")
    here = [last for key in keys for first, _, last in [key.rpartition(".")] if first == section]
    moved = [key for key in keys if key.endswith(f".{whole}")]
    if not moved and (close := difflib.get_close_matches(name.lower(), here, n=1)):
        return f"unknown key {place}; did you mean {close[0]}?"
    if nearest := " or ".join(moved) or _nearest(whole, keys):
        return f"unknown key {whole}; did you mean {nearest}?"
    return f"unknown key {place}; the keys here are {', '.join(here)}"


def _nearest(key: str, keys: Sequence[str]) -> str | None:
    """Compare ``key`` with whole keys, and with their ends, as it may lack a section."""
    ends = {each.split(".", n)[-1]: each for n in (2, 1, 0) for each in keys}
    last = key.rpartition(".")[2]
    close = difflib.get_close_matches(key.lower(), ends, n=1, cutoff=0.8)
    return ends[close[0]] if close else ends.get(last)


def _keys(kind: type[BaseModel]) -> Iterator[str]:
    """Yield every key, dotted, sections included."""
    for name, field in kind.model_fields.items():
        yield field.alias or name
        for each in (field.annotation, *get_args(field.annotation)):
            if type(each) is type(BaseModel):
                yield from (f"{name}.{key}" for key in _keys(each))
