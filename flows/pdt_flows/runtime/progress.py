"""Show a flow's stages in the terminal, and in Prefect's UI."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

UPDATE_SECONDS = 2

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def stage(title: str, total: int = 0) -> Iterator[Callable[[bool], None]]:
    """Give a function to call as each of ``total`` tasks ends, saying if its work was reused."""
    started = shown = time.monotonic()
    done = reused = 0
    bar = _ui_bar(title) if total > 1 else None

    def advance(was_reused: bool) -> None:
        nonlocal done, reused, shown
        done, reused = done + 1, reused + was_reused
        spinner.update(Text(f"{title}: {done} of {total}"))
        if bar and (done == total or time.monotonic() - shown > UPDATE_SECONDS):
            shown = time.monotonic()
            bar(100 * done / total)

    with console.status(Text(title)) as spinner:
        yield advance
    counts = [f"{total} tasks"] * (total > 1) + [f"{reused} reused"] * (reused > 0)
    console.print(f"{title:<26}{time.monotonic() - started:6.1f} s  {', '.join(counts)}".rstrip())


def _ui_bar(title: str) -> Callable[[float], object]:
    from prefect.artifacts import create_progress_artifact, update_progress_artifact

    artifact = create_progress_artifact(0, description=title)
    return lambda percent: update_progress_artifact(artifact, percent)  # type: ignore[arg-type]
