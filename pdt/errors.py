"""The failures that are reported to users as a message, with no traceback."""


class PdtError(Exception):
    """A failure whose message names its cause."""


class InputError(PdtError, ValueError):
    """The data, the config or the user's code cannot be used as given."""


class FitError(PdtError, RuntimeError):
    """A model could not be compiled or fitted."""
