"""The Prefect server: the one that is configured, or else one of our own on loopback."""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.request import getproxies

from pdt.errors import PdtError
from pdt.models.cache import cache_folder
from pdt.storage.location import Location
from pdt.storage.publishing import exclusive
from pdt_flows.janitor import cleaned_up, environment
from pdt_flows.tuning import uncollected

START_SECONDS = 180
ANSWER_SECONDS = 10
USUAL_PORT = 4200

# Prefect reads these as it is imported.
QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
}
# Nobody will look at a throwaway server's events or set automations on it.
THROWAWAY = {
    "PREFECT_UI_ENABLED": "false",
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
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
    if url := configured_server():
        await_health(url, ANSWER_SECONDS)
        yield lambda: url
        return
    from prefect.settings import temporary_settings

    with _sole_user(home), cleaned_up() as scratch, _listen(throwaway=home is None) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        log, database = scratch / "server.log", (home or scratch) / "prefect.db"
        _launch(listener, url, database, log, throwaway=home is None)
        listener.close()  # the server has its copy; if it dies, connecting fails at once

        def ready() -> str:
            try:
                await_health(url, START_SECONDS)
            except PdtError as error:
                raise PdtError(f"{error}\n{log.read_text()[-2000:]}") from None
            if home is None and not _template().exists():
                _keep_as_template(database)
            return url

        settings = {
            "PREFECT_API_URL": url,
            "PREFECT_LOGGING_TO_API_ENABLED": str(home is not None),
            # This server never comes back, so each call need not wait the usual minute for it.
            "PREFECT_CLIENT_MAX_RETRIES": "2",
        }
        bypass = ",".join(filter(None, [getproxies().get("no"), "127.0.0.1"]))
        unproxied = environment({**settings, "no_proxy": bypass})
        with unproxied, temporary_settings(settings):  # type: ignore[arg-type]
            try:
                yield ready
            finally:
                flush_to_server()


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


def _sole_user(home: Path | None) -> AbstractContextManager[object]:
    if home is None:
        return nullcontext()
    return exclusive(Location.of(home / "lock"), "this output is already being served")


def _listen(throwaway: bool) -> socket.socket:
    """A lasting server takes the port that is asked for, or else Prefect's usual one if free."""
    asked = None if throwaway else os.environ.get("PREFECT_SERVER_API_PORT")
    if asked is None and not throwaway:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", USUAL_PORT))
    try:
        return socket.create_server(("127.0.0.1", int(asked or 0)))
    except (OSError, ValueError, OverflowError) as error:
        raise PdtError(f"PREFECT_SERVER_API_PORT={asked} cannot be used: {error}") from None


def _launch(listener: socket.socket, url: str, database: Path, log: Path, throwaway: bool) -> None:
    database.parent.mkdir(parents=True, exist_ok=True)
    settings = {
        "PREFECT_HOME": str(database.parent),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_UI_API_URL": url,
        "PREFECT_UI_STATIC_DIRECTORY": str(log.parent / "ui"),
        "PREFECT__SERVER_FINAL": "1",
    }
    if throwaway:
        settings |= THROWAWAY
    if _template().exists() and not database.exists():
        shutil.copy(_template(), database)
        settings["PREFECT_API_DATABASE_MIGRATE_ON_START"] = "false"
    command = [sys.executable, "-P", "-m", "pdt_flows.server_process", str(listener.fileno())]
    with log.open("wb") as output:
        subprocess.Popen(
            command,
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C is for the flow, which still has to report
        )


def _template() -> Path:
    """An empty database that is already migrated, which saves seconds at every start."""
    return cache_folder("prefect") / f"empty-{version('prefect')}.db"


def _keep_as_template(database: Path) -> None:
    with (
        Location.of(_template()).writing() as partial,
        closing(sqlite3.connect(database)) as source,
    ):
        source.execute("VACUUM INTO ?", [str(partial)])


def await_health(url: str, seconds: float) -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    once = temporary_settings({"PREFECT_CLIENT_MAX_RETRIES": 0})  # type: ignore[dict-item]
    with once, get_client({"timeout": seconds}, sync_client=True) as client:
        error = client.api_healthcheck()
    if error is not None:
        raise PdtError(f"the Prefect server at {_without_login(url)} does not answer: {error!r}")
