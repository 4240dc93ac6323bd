"""Check, before any fit, that the workers of someone else's cluster can do the job."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from prefect.context import SettingsContext, get_settings_context
from prefect.settings import Settings, get_current_settings

from pdt.errors import PdtError
from pdt.storage.location import Location
from pdt_flows.runtime.server import ANSWER_SECONDS, await_health

MATCHED_PACKAGES = ("predictive-decisions", "prefect", "prefect-dask", "distributed", "pyarrow")


def check_versions(client: Any) -> None:
    ours = {name: version(name) for name in MATCHED_PACKAGES}
    for worker, theirs in client.run(_version_reader(), MATCHED_PACKAGES).items():
        if wrong := [f"{n} {theirs[n]}, not {ours[n]}" for n in ours if theirs[n] != ours[n]]:
            raise PdtError(f"worker {worker} has other versions: {'; '.join(wrong)}")


def check_storage(client: Any, places: Sequence[Location], writable: Location) -> None:
    """A fresh file tells shared storage from a folder that only has the same name."""
    probe = writable / f".probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"")
    try:
        for place in (probe, *filter(Location.exists, places)):
            for worker, seen in client.run(_off_loop, place.exists, on_error="return").items():
                if seen is not True:
                    raise PdtError(
                        f"worker {worker} cannot see {writable if place is probe else place}; "
                        "use a shared file system or an object store"
                        + (f" ({seen})" if seen else "")
                    )
    finally:
        probe.remove()


def check_prefect(client: Any) -> None:
    answers = client.run(_off_loop, _reach_prefect, get_current_settings(), on_error="return")
    for worker, error in answers.items():
        if error is not None:
            raise PdtError(
                f"from worker {worker}, {error}; "
                "set PREFECT_API_URL to a server that all the machines can reach"
            )


def _reach_prefect(settings: Settings) -> None:
    """Use the flow's settings, as a task does."""
    with SettingsContext(profile=get_settings_context().profile, settings=settings):
        await_health(settings.api.url or "", ANSWER_SECONDS)


async def _off_loop(function: Callable[..., Any], *arguments: Any) -> Any:
    """A worker whose event loop waits for the network is taken for dead."""
    return await asyncio.to_thread(function, *arguments)


def _version_reader() -> Callable[[Sequence[str]], dict[str, str]]:
    """Return a function that is sent by value, so it runs even where PDT is not installed."""

    def read(names: Sequence[str]) -> dict[str, str]:
        from importlib.metadata import distributions

        found = {name: next(iter(distributions(name=name)), None) for name in names}
        return {name: each.version if each else "missing" for name, each in found.items()}

    return read
