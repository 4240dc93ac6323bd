"""Frozen values as a folder of JSON and NumPy arrays. Nothing in it is a pickle.

Only the classes in ``MODULES`` are ever built from a file. Their names and fields are the format:
changing one needs a new ``VERSION`` and a migration.
"""

import dataclasses
import hashlib
import importlib
import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.storage.files import write_atomically

FORMAT = "pdt"
VERSION = 1
INDEX = "saved.json"

MODULES = {
    name: f"pdt.{module}"
    for module, names in {
        "correctors.features": "Features",
        "correctors.learned": "LearnedCorrector",
        "correctors.simple": "ConstantCorrector LevelCorrector NetworkCorrector",
        "feasibility": "Feasible",
        "losses": "AbsoluteLoss CustomLoss ImbalancedLoss LinExLoss SquaredLoss TiltedLoss",
        "maker": "DecisionMaker",
        "models.diagnostics": "Diagnostics",
        "models.inputs": "Input Inputs",
        "models.protocol": "Fit",
        "models.python": "PythonModel",
        "models.source": "Source UserObject",
        "models.stan.inference": "Inference",
        "models.stan.model": "StanModel",
        "report.content": "Calibration Comparison Detail Interval Movement Report SizeBand",
        "rule": "Rule Voice",
        "support": "Support",
    }.items()
    for name in names.split()
}


def save(value: object, folder: Path) -> None:
    """Write ``value``. An earlier value in the folder stays whole until this one is."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot save to {folder}: it is a file, and a folder is needed")
    arrays: dict[str, Any] = {}
    tree = _encode(value, arrays)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    name = f"arrays-{hashlib.sha256(packed.getbuffer()).hexdigest()[:16]}.npz"
    index = {"format": FORMAT, "version": VERSION, "arrays": name, "value": tree}
    write_atomically(folder / name, packed.getvalue())
    write_atomically(folder / INDEX, json.dumps(index, indent=1).encode())
    for stale in folder.glob(f"arrays-{'[0-9a-f]' * 16}.npz"):
        if stale.name != name:
            stale.unlink(missing_ok=True)


def load(folder: Path, function: Callable[..., Any] | None = None) -> Any:
    """Read a value. ``function`` stands in for the user's function, which was not stored."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["version"] > VERSION:
            raise InputError(
                f"{folder} has format version {index['version']}, and this PDT reads up to "
                f"{VERSION}; upgrade PDT"
            )
        with (folder / index["arrays"]).open("rb") as file, np.load(file) as arrays:
            return _Decoder(dict(arrays), function).decode(index["value"])
    except InputError:
        raise
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder} does not hold a whole saved object of PDT: {error}") from error


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    kind = type(value)
    if MODULES.get(kind.__name__) == kind.__module__:
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {kind.__name__: {name: _encode(getattr(value, name), arrays) for name in names}}
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            arrays[key := str(len(arrays))] = value
            return {"array": key}
        case tuple():
            return [_encode(item, arrays) for item in value]
        case list():
            return {"list": [_encode(item, arrays) for item in value]}
        case dict():
            return {"dict": [_encode(pair, arrays) for pair in value.items()]}
        case Callable():
            return {"function": None}
    raise TypeError(f"a {kind.__name__} cannot be saved")


@dataclasses.dataclass(frozen=True)
class _Decoder:
    arrays: dict[str, Array]
    function: Callable[..., Any] | None

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(self.decode(item) for item in node)
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "array":
                return self.arrays[content]
            case "list":
                return list(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "function" if self.function is None:
                raise InputError(
                    "functions are not stored: pass your custom loss, or the simulator's cost, to "
                    "load again, as in pdt.load(path, loss=pdt.CustomLoss(function))"
                )
            case "function":
                return self.function
        cls = getattr(importlib.import_module(MODULES[kind]), kind)
        return cls(**{name: self.decode(item) for name, item in content.items()})
