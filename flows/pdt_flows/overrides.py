"""Which jobs an override ``key.path=value`` can affect."""

from collections.abc import Collection, Sequence

from pdt.errors import InputError

_EVERY_DATE = ("schedule.name", "schedule.timezone")
_READ_BY = {
    "score": ("cluster", "schedule.score", *_EVERY_DATE),
    "evaluate": ("schedule.evaluate", *_EVERY_DATE),
}
_NOT_READ_BY_TRAINING = ("schedule.score", "schedule.evaluate")


def key_of(override: str) -> str:
    return override.partition("=")[0].strip()


def is_under(key: str, sections: Collection[str]) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def idle_keys(overrides: Sequence[str], jobs: Collection[str]) -> list[str]:
    """Return the overridden keys that none of these scheduled ``jobs`` reads."""
    keys = dict.fromkeys(map(key_of, overrides))
    return [key for key in keys if not any(_reads(job, key) for job in jobs)]


def refuse_idle(keys: Sequence[str], reason: str) -> None:
    if keys:
        raise InputError(f"--set {', '.join(keys)} would change nothing: {reason}")


def refuse_schedule(overrides: Sequence[str]) -> None:
    keys = [key for key in map(key_of, overrides) if is_under(key, ["schedule"])]
    refuse_idle(keys, "only pdt serve reads the schedule")


def _reads(job: str, key: str) -> bool:
    if key.startswith("schedule.") and key.endswith(".cron"):
        return False  # it starts the run
    if job == "train":
        return not is_under(key, _NOT_READ_BY_TRAINING)
    return key == "schedule" or is_under(key, _READ_BY[job])
