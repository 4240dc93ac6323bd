"""Free the space that an output's reusable work, old versions and old dates take."""

from contextlib import suppress
from datetime import date
from pathlib import Path

from pdt.errors import InputError
from pdt.storage.history import EVALUATIONS, RUNS, History
from pdt.storage.location import Location
from pdt.storage.publishing import HOME, Output
from pdt.storage.work import prune


def clean(root: Location, older_than: float = 0, before: date | None = None) -> int:
    """Delete work and superseded versions that are ``older_than`` seconds. Return bytes freed.

    With ``before``, the results of earlier dates go too, except the run that this date would use.
    """
    if not (root / HOME).exists():
        raise InputError(f"{root} is not an output of PDT")
    history, freed = History(root), 0
    with history.turn(), Output(root).locked():
        in_use = history.latest_run(before or date.min)
        for kind in (RUNS, EVALUATIONS):
            for day in history.days(kind):
                result = history.result(kind, day)
                is_old = before is not None and day < before and result != in_use
                freed += _erase(result) if is_old else _tidy(result, older_than)
        for result in Output(root).published():
            if before and result.day and result.day < before:
                freed += result.withdraw()
        return freed + _tidy(Output(root), older_than)


def _tidy(output: Output, older_than: float) -> int:
    return output.work.clear(older_than) + output.drop_old_versions(older_than)


def _erase(output: Output) -> int:
    freed = output.withdraw() + prune(output.root / HOME, older_than=0)
    (output.root / HOME).remove()
    if output.root.is_local:
        with suppress(OSError):  # the user has put files of their own there
            Path(output.root.path).rmdir()
    return freed
