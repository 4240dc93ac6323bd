"""The roles of a table's columns."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pdt.errors import InputError

OUTPUT_COLUMNS = ("decision", "plug_in", "status", "drifted")


@dataclass(frozen=True)
class Columns:
    """The table's columns by role. ``keep`` go to the output; ``numeric`` hold numbers."""

    ids: tuple[str, ...]
    outcome: str
    split: str | None = None
    censored: str | None = None
    keep: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    items: tuple[str, ...] = ()  # which together name an item, whose rows follow each other in time
    cased: tuple[str, ...] = ()  # in lower case, the items' names that only letter case tells apart

    @property
    def copied(self) -> tuple[str, ...]:
        """The columns that go from the input to the output."""
        return tuple(dict.fromkeys(self.ids + self.keep))

    @property
    def hidden(self) -> tuple[str, ...]:
        """The columns that no prediction may read."""
        return (self.outcome,) if self.censored is None else (self.outcome, self.censored)


def refuse_clashes(copied: Iterable[str], own: Collection[str]) -> None:
    """Refuse to copy a column over one of the output's ``own``."""
    if clash := [name for name in copied if name in own]:
        raise InputError(f"the output has a column {clash[0]!r} of its own; rename yours")
