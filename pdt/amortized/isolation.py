"""Calls whose failure is a result: in this process, or in one that may hang or crash."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pdt.errors import InputError
from pdt.models.child import Child, CrashedError, TimedOutError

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
    """Runs ``function`` in a child process, where it has ``timeout`` seconds for each call."""

    def __init__(self, function: Callable[..., Any], timeout: float) -> None:
        try:
            self.child = Child(Inline(function))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"a timeout needs a simulator that can be sent to another process: {error}"
            ) from error
        self.timeout = timeout

    def __call__(self, *arguments: Any) -> Any:
        try:
            self.child.start()
        except CrashedError:
            raise InputError("the simulator cannot be loaded in a process of its own") from None
        try:
            return self.child.call(*arguments, timeout=self.timeout)
        except (TimedOutError, CrashedError) as error:
            return Failure(str(error))

    def close(self) -> None:
        self.child.close()
