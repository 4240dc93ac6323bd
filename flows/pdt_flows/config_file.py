"""Read a config from YAML, with the command line's overrides."""

import difflib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pdt.errors import InputError
from pdt.storage.access_keys import take_keys
from pdt_flows.config import LOSS_PARAMETERS, JobConfig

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


def read_job_settings(path: Path | None, overrides: Sequence[str] = ()) -> JobConfig:
    """Read only the sections that all configs share, such as ``cluster``."""
    shared = {k: v for k, v in read_values(path).items() if k in JobConfig.model_fields}
    for override in overrides:
        _apply(shared, override)
    return _validate(JobConfig, shared, path)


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
        known = _keys_at(kind, fault["loc"][:-1])
        close = difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, n=1)
        advice = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(known)}"
        return f"unknown key {place}; {advice}"
    if fault["type"] == "value_error":
        return f"{place}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    given = take_keys(repr(fault["input"]))
    return f"{place}: {fault['msg'].replace('Input should', 'must')}, not {given:.60}"


def _keys_at(kind: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for name in place:
        annotation = kind.model_fields[str(name)].annotation
        kind = next(
            each
            for each in (annotation, *get_args(annotation))
            if isinstance(each, type) and issubclass(each, BaseModel)
        )
    return [field.alias or name for name, field in kind.model_fields.items()]
