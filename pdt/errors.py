"""The failures that are reported to users as a message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class PdtError(Exception):
    """A failure whose message names its cause."""


class InputError(PdtError, ValueError):
    """The data, the config or the user's code cannot be used as given."""


class FitError(PdtError, RuntimeError):
    """A model could not be compiled or fitted."""


@contextmanager
def under(key: str) -> Iterator[None]:
    """Begin the message of an InputError with the config ``key`` that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from error
