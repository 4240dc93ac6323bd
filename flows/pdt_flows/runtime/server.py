"""The Prefect server: the one that is configured, or else one of our own on loopback."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.request import getproxies

from pdt.errors import PdtError
from pdt_flows.runtime.janitor import environment
from pdt_flows.runtime.own_server import OwnServer, own_server
from pdt_flows.runtime.tuning import uncollected

START_SECONDS = 180
ANSWER_SECONDS = 10

# Prefect reads these as it is imported.
QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
}


def quieten() -> None:
    """Turn off telemetry and Prefect's console log, unless the user has said otherwise."""
    for key, value in QUIET.items():
        os.environ.setdefault(key, value)


def configured_server() -> str:
    """Return the URL of the server that Prefect's settings name, or else an empty string."""
    quieten()
    with uncollected():
        from prefect.settings import get_current_settings

    return get_current_settings().api.url or ""


@contextmanager
def prefect_server(home: Path | None = None) -> Iterator[Callable[[], str]]:
    """Start a server if none is configured. Give a function that waits for it and returns its URL.

    With a ``home`` it has the UI and the scheduler, and keeps its history there. Without one it is
    a throwaway for a single flow.
    """
    quieten()
    with ExitStack() as stack:
        # Reading Prefect's settings takes half a second, which a throwaway can spend on starting.
        early = home is None and not os.environ.get("PREFECT_API_URL")
        server = stack.enter_context(own_server(None)) if early else None
        if url := configured_server():
            stack.close()
            await_health(url, ANSWER_SECONDS)
            yield lambda: url
            return
        server = server or stack.enter_context(own_server(home))
        stack.enter_context(_pointed_at(server, keeps_logs=home is not None))
        stack.callback(flush_to_server)
        yield partial(_ready, server, throwaway=home is None)


def _ready(server: OwnServer, throwaway: bool) -> str:
    try:
        await_health(server.url, START_SECONDS)
    except PdtError as error:
        raise PdtError(f"{error}\n{server.log.read_text()[-2000:]}") from None
    if throwaway:
        server.keep_as_template()
    return server.url


@contextmanager
def _pointed_at(server: OwnServer, keeps_logs: bool) -> Iterator[None]:
    from prefect.settings import temporary_settings

    settings = {
        "PREFECT_API_URL": server.url,
        "PREFECT_API_AUTH_STRING": server.login,
        "PREFECT_LOGGING_TO_API_ENABLED": str(keeps_logs),
        # This server never comes back, so each call need not wait the usual minute for it.
        "PREFECT_CLIENT_MAX_RETRIES": "2",
    }
    unproxied = {"no_proxy": ",".join(filter(None, [getproxies().get("no"), "127.0.0.1"]))}
    with environment(settings | unproxied), temporary_settings(settings):  # type: ignore[arg-type]
        yield


def flush_to_server() -> None:
    """Send what Prefect has queued in this process, while the server is still there."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=ANSWER_SECONDS)


def ui_address(api_url: str) -> str:
    from prefect.settings import get_current_settings

    return _without_login(get_current_settings().ui_url or api_url.removesuffix("/api"))


def _without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def await_health(url: str, seconds: float) -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    once = temporary_settings({"PREFECT_CLIENT_MAX_RETRIES": 0})  # type: ignore[dict-item]
    with once, get_client({"timeout": seconds}, sync_client=True) as client:
        error = client.api_healthcheck()
    if error is not None:
        raise PdtError(f"the Prefect server at {_without_login(url)} does not answer: {error!r}")
