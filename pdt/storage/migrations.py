"""Bring what an earlier format version stored up to date, one version at a time.

A migration gets an object's stored name and its decoded fields, and returns the fields.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

# These only ever held work for reuse, which no later version looks up. They open as dicts.
RETIRED = {"Answers", "Findings", "Observed"}


def _from_version_1(name: str, fields: Fields) -> Fields:
    match name:
        case "Features":
            return fields | {"n_cosines": (40, 8, 3), "grid_size": 97}
        case "LearnedCorrector":
            return fields | {"fade_length": 0.0, "least_trust": 1.0 - fields["follows_model"]}
        case "Rule":
            return {"members" if key == "voices" else key: each for key, each in fields.items()}
        case "Run":
            return fields | {"item_hash": "pandas"}
    return fields


MIGRATIONS: tuple[Callable[[str, Fields], Fields], ...] = (_from_version_1,)
VERSION = len(MIGRATIONS) + 1


def migrate(name: str, fields: Fields, version: int) -> Fields:
    for migration in MIGRATIONS[version - 1 :]:
        fields = migration(name, fields)
    return fields
