"""Calls whose failure is a result: in this process, or in one that may hang or crash."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from pdt.errors import InputError

_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_LONGEST_REASON = 300


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass(frozen=True)
class Inline:
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Failure(f"raised {kind}{error}"[:_LONGEST_REASON])

    def close(self) -> None:
        """There is nothing to release."""


class Isolated:
    """Runs ``function`` in a child process, which is replaced whenever a call ends it.

    Not ``multiprocessing``: Dask's workers are daemons, which it forbids to have children.
    """

    def __init__(self, function: Callable[..., Any], timeout: float) -> None:
        import cloudpickle

        try:
            self.brief = cloudpickle.dumps((function, timeout))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"a timeout needs a simulator that can be sent to another process: {error}"
            ) from error
        self.timeout = timeout
        self.child: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self.child is None:
            self._start()
        started = time.monotonic()
        try:
            return self._ask(pickle.dumps(arguments))
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            hung = time.monotonic() - started >= self.timeout
            self.close()
            return Failure(f"ran for over {self.timeout:g} s" if hung else "crashed")

    def close(self) -> None:
        """End the child, and any program that the function started."""
        if self.child is not None:
            with suppress(ProcessLookupError, BrokenPipeError), self.child:
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child = None

    def _start(self) -> None:
        command, pipe = [sys.executable, "-c", _SERVE, *sys.path], subprocess.PIPE
        self.child = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        try:
            self._ask(self.brief)
        except (EOFError, BrokenPipeError):
            raise InputError("the simulator cannot be loaded in a process of its own") from None

    def _ask(self, message: bytes) -> Any:
        _send(self.child.stdin, message)
        return pickle.load(self.child.stdout)


def serve() -> None:
    """Answer calls until the parent goes away."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)  # what the function prints must not mix with the replies
    function, timeout = pickle.load(requests)
    _send(replies, pickle.dumps("ready"))
    with suppress(EOFError):
        while True:
            arguments = pickle.load(requests)
            # This watchdog needs neither the GIL nor a living parent.
            faulthandler.dump_traceback_later(timeout, exit=True, file=nowhere)
            result = Inline(function)(*arguments)
            faulthandler.cancel_dump_traceback_later()
            _send(replies, pickle.dumps(result))


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()
