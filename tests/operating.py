"""Start, watch and end real processes, for the tests that act as an operator."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

MARK = "PDT_TEST_MARK"


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return found


def signed_in(url, login):
    """Return a function that posts to a Prefect server's API, and returns the answer."""

    def api(path, **body):
        def answer():
            user = tuple(login.split(":"))
            response = httpx.post(f"{url}/api/{path}", json=body, auth=user, timeout=60)
            return response.status_code != 503 and response  # the database is busy: ask again

        return wait_for(answer).raise_for_status().json()

    api.url = url
    return api


def api_of(served):
    """Wait for ``pdt serve``, and sign in to its server as the command says."""
    served.until(lambda: "Waiting for scheduled runs" in served.output)
    url, file = re.search(r"UI: (\S+)\n.*\n.*password in (.+)\n", served.output).groups()
    return signed_in(url, Path(file).read_text())


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def refusing_port():
    """Give a loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Running:
    """A program in its own process group. All its descendants inherit a mark."""

    def __init__(self, program, *arguments, log, env=None, cwd=None):
        self.mark, self.log = uuid.uuid4().hex, Path(log)
        with self.log.open("wb") as output:
            self.process = subprocess.Popen(
                [Path(sys.executable).parent / program, *map(str, arguments)],
                env=os.environ | (env or {}) | {MARK: self.mark},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # A shell that runs the tests in the background has them ignore Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def family(self):
        everyone = psutil.process_iter(["environ"])
        return [each for each in everyone if (each.info["environ"] or {}).get(MARK) == self.mark]

    def until(self, condition):
        """Wait for ``condition``, which must come true before the program ends."""

        def check():
            found = condition()
            assert found or self.process.poll() is None, self.output
            return found

        return wait_for(check)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        with suppress(AssertionError):  # its janitor gets the time to remove scratch files
            wait_for(lambda: not self.family(), seconds=2)
        for each in self.family():
            with suppress(psutil.Error):
                each.kill()
