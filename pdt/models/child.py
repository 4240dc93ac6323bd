"""Call a function in a child process, which can be ended even while it hangs in native code."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from pdt.errors import PdtError

_SERVE = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"
_POLL_SECONDS = 0.5
_ORPHAN_SECONDS = 5  # past the time limit, after which a child ends itself
_LONGEST_SECONDS = 1e8  # that the watchdog can count


class TimedOutError(PdtError):
    """A call ran past its time limit."""


class CrashedError(PdtError):
    """The child ended without an answer."""


class Child:
    """Runs ``function`` in a process that starts on first use, and again after a call ends it.

    Not ``multiprocessing``: Dask's workers may be daemons, which it forbids to have children, and
    a fork would inherit the locks of their threads.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        import cloudpickle

        self._function: bytes = cloudpickle.dumps(function)
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Wait until the function is loaded, so that no call's time is spent on that."""
        if self._process is not None and self._process.poll() is None:
            return
        self.close()
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._ask(self._function, _LONGEST_SECONDS)

    def call(self, *arguments: Any, timeout: float) -> Any:
        """Return what the function returns, or raise the PdtError that it raises."""
        self.start()
        timeout = min(timeout, _LONGEST_SECONDS)
        answer = self._ask(pickle.dumps((arguments, timeout)), timeout)
        if isinstance(answer, PdtError):
            raise answer
        return answer

    def close(self) -> None:
        """End the child, and any program that the function started."""
        if self._process is not None:
            with suppress(ProcessLookupError), self._pipe:
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    def _ask(self, message: bytes, timeout: float) -> Any:
        process, deadline = self._process, time.monotonic() + timeout
        assert process is not None
        try:
            self._pipe.send_bytes(message)
            while not self._pipe.poll(min(timeout, _POLL_SECONDS)):
                if time.monotonic() >= deadline:
                    raise TimedOutError(f"ran for over {timeout:g} s")
                if process.poll() is not None:  # its own children may hold the pipe open
                    raise EOFError
            return self._pipe.recv()
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | OSError):
                raise CrashedError("crashed") from None
            raise


def serve() -> None:
    """Answer calls until the parent goes away."""
    pipe, nowhere = Connection(int(sys.argv[1])), os.open(os.devnull, os.O_WRONLY)
    function, answer = pipe.recv(), None
    with suppress(EOFError, ConnectionError):
        while True:
            sys.stdout.flush()
            pipe.send(answer)
            arguments, timeout = pipe.recv()
            answer = _answer(function, arguments, timeout, nowhere)


def _answer(function: Callable[..., Any], arguments: Any, timeout: float, log: int) -> Any:
    # This watchdog needs neither the GIL nor a living parent.
    faulthandler.dump_traceback_later(timeout + _ORPHAN_SECONDS, exit=True, file=log)
    try:
        return function(*arguments)
    except PdtError as error:
        return error
    finally:
        faulthandler.cancel_dump_traceback_later()
