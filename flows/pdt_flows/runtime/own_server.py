"""Start a Prefect server of our own on loopback. Nothing here imports Prefect."""

import base64
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from pdt.errors import PdtError
from pdt.models.cache import cache_folder
from pdt.storage.location import Location
from pdt.storage.publishing import exclusive
from pdt_flows.runtime.gate import ORIGINS_SETTING, SIGN_IN_PATH
from pdt_flows.runtime.janitor import cleaned_up

USUAL_PORT = 4200
LOGIN_SETTING = "PREFECT_SERVER_API_AUTH_STRING"
LOGIN_FILE, SIGN_IN_FILE = "login", "open.html"
# Nobody will look at a throwaway server's events or set automations on it.
THROWAWAY = {
    "PREFECT_UI_ENABLED": "false",
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


@dataclass(frozen=True)
class OwnServer:
    url: str
    login: str = field(repr=False)  # user:password
    log: Path
    database: Path

    def keep_as_template(self) -> None:
        """Call this once the database is migrated, and while it is still empty."""
        if not _template().exists():
            with (
                Location.of(_template()).writing() as partial,
                closing(sqlite3.connect(self.database)) as source,
            ):
                source.execute("VACUUM INTO ?", [str(partial)])


@contextmanager
def own_server(home: Path | None) -> Iterator[OwnServer]:
    """Give a server that is still starting. With no ``home`` for its history, it is a throwaway."""
    with _sole_user(home), cleaned_up() as scratch:
        # The server gets its own copy of the socket. If it dies, connecting fails at once.
        with _listen(throwaway=home is None) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            # A new login each time: a browser would hand an old one to whoever takes the port next.
            login = os.environ.get(LOGIN_SETTING) or f"pdt:{secrets.token_urlsafe()}"
            server = OwnServer(url, login, scratch / "server.log", (home or scratch) / "prefect.db")
            _launch(listener, server, throwaway=home is None)
        with _login_files(server, home) if home else nullcontext():
            yield server


@contextmanager
def _login_files(server: OwnServer, home: Path) -> Iterator[None]:
    """Give the owner the login as text, and as a page that signs a browser in."""
    token = base64.b64encode(server.login.encode()).decode()
    link = f"{server.url.removesuffix('/api')}{SIGN_IN_PATH}#{token}"
    page = f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">'
    files = {home / LOGIN_FILE: server.login, home / SIGN_IN_FILE: page}
    try:
        for path, text in files.items():
            with Location.of(path).writing() as partial:
                partial.touch(0o600)
                partial.write_text(text)
        yield
    finally:
        for path in files:
            path.unlink(missing_ok=True)


def _sole_user(home: Path | None) -> AbstractContextManager[object]:
    if home is None:
        return nullcontext()
    home.mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)  # whoever can write the history can choose the code that runs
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


def _launch(listener: socket.socket, server: OwnServer, throwaway: bool) -> None:
    database, log, origin = server.database, server.log, server.url.removesuffix("/api")
    settings = {
        LOGIN_SETTING: server.login,
        ORIGINS_SETTING: f"{origin},{origin.replace('127.0.0.1', 'localhost')}",
        "PREFECT_HOME": str(database.parent),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_UI_API_URL": server.url,
        "PREFECT_UI_STATIC_DIRECTORY": str(log.parent / "ui"),
        "PREFECT__SERVER_FINAL": "1",
    }
    if throwaway:
        settings |= THROWAWAY
    if _template().exists() and not database.exists():
        shutil.copy(_template(), database)
        settings["PREFECT_API_DATABASE_MIGRATE_ON_START"] = "false"
    database.touch()
    database.chmod(0o600)
    command = [
        sys.executable,
        "-P",
        "-m",
        "pdt_flows.runtime.server_process",
        str(listener.fileno()),
    ]
    with log.open("wb") as output:
        subprocess.Popen(
            command,
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            umask=0o077,
            start_new_session=True,  # Ctrl-C is for the flow, which still has to report
        )


def _template() -> Path:
    """An empty database that is already migrated, which saves seconds at every start."""
    return cache_folder("prefect") / f"empty-{version('prefect')}.db"
