"""Start a cluster of the class that the config names."""

import inspect
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
import distributed
from prefect.utilities.importtools import from_qualified_name

from pdt.errors import InputError, PdtError
from pdt_flows.config import JobConfig
from pdt_flows.runtime.janitor import cleaned_up
from pdt_flows.runtime.security import new_credentials, without_http
from pdt_flows.runtime.tuning import MAY_START_PROCESSES


@contextmanager
def named_cluster(config: JobConfig) -> Iterator[Any]:
    name = config.cluster.kind or ""
    try:
        kind = from_qualified_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cluster.class: {name} cannot be imported: {error}") from None
    options = config.cluster.options
    http = {} if _asks_for_dashboard(options) else without_http()
    with cleaned_up(), dask.config.set(MAY_START_PROCESSES | http), ExitStack() as stack:
        try:
            cluster = kind(**stack.enter_context(_credentials(kind, options)) | options)
        except Exception as error:
            raise PdtError(f"cluster.class: {name} did not start: {error}") from error
        with cluster:
            if config.cluster.adapt is not None:
                cluster.adapt(**config.cluster.adapt.model_dump())
            yield cluster


def _asks_for_dashboard(options: dict[str, Any]) -> bool:
    nested = [each for each in options.values() if isinstance(each, dict)]
    return any(each.get("dashboard_address") for each in (options, *nested))


@contextmanager
def _credentials(kind: Any, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Give the options that secure a class's cluster, unless the user has seen to that."""
    taken = _option_names(kind)
    has_own = dask.config.get("distributed.comm.tls.scheduler.cert")
    if has_own or {"security", "protocol"} & options.keys() or "security" not in taken:
        yield {}
    elif "shared_temp_directory" in taken - options.keys():
        # dask-jobqueue's default for the key's files is the working folder, which in a scheduled
        # run is on this machine alone.
        with tempfile.TemporaryDirectory(prefix=".pdt-", dir=Path.home()) as shared:
            yield {"security": new_credentials(), "shared_temp_directory": shared}
    else:
        yield {"security": new_credentials()}


def _option_names(kind: Any) -> set[str]:
    """A class may hand options on to its base. ``SpecCluster`` gives none to its scheduler."""
    names: set[str] = set()
    for base in getattr(kind, "__mro__", [kind]):
        parameters = {} if base is distributed.SpecCluster else inspect.signature(base).parameters
        names |= parameters.keys()
        if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            break
    return names
