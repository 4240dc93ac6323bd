"""Tables with a line for each draw of each row, as tidybayes, pandas and forecast hubs write."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from pdt.arrays import Indices
from pdt.errors import InputError
from pdt.forecasts.labels import index_of, is_automatic_name, is_positional
from pdt.forecasts.layout import Layout, choose_variable, frame_numbers, missing, not_draws
from pdt.tables.headers import header_key

_CHAINS = ("chain", "chainid")
_SAMPLER_COUNTERS = ("draw", "iteration", "iter")
# Beside a sampler's counters, these label rows.
_OTHER_COUNTERS: tuple[str, ...] = (
    "outputtypeid",
    "sample",
    "sim",
    "simulation",
    "replicate",
    "rep",
    "trajectory",
)
_OTHER_COUNTERS += ("member", "ensemblemember", "realization", "realisation")


def plain_name(name: Hashable) -> str:
    """Return ``.draw``, ``draw__`` and ``Draw`` alike."""
    return header_key(str(name)).strip(".")


def means_draw(name: Hashable) -> bool:
    return bool(draw_counters([name, str(name).removesuffix("s")]))


def draw_counters(names: Iterable[Hashable]) -> list[Hashable]:
    """Return the columns that number the draws, chain first."""
    plain = {name: plain_name(name) for name in names if isinstance(name, str)}
    for words in (_SAMPLER_COUNTERS, _OTHER_COUNTERS):
        spellings = {word + end for word in words for end in ("", "id", "index", "number")}
        if counters := [name for name in plain if plain[name] in spellings]:
            return [*(name for name in plain if plain[name] in _CHAINS), *counters]
    return []


def from_long(frame: pd.DataFrame, variable: str | None) -> Layout:
    frame, variable = _lines_of(frame, variable)
    counters = draw_counters(frame.columns)
    _check_counters(frame, counters)
    draw = _number_groups(frame, counters, sort=True)
    frame = frame.drop(columns=counters)
    if variable not in frame:
        varying = [str(name) for name in frame if _varies_by_draw(frame[name], draw)]
        variable = choose_variable(variable, varying)
    keys = _label_columns(frame.drop(columns=variable), draw, counters)
    row, labels = _number_rows(keys)
    cell = row * (draw.max() + 1) + draw
    if pd.Index(cell).has_duplicates:
        raise InputError(
            f"several values of {variable} share one of {counters} and one of "
            f"{list(keys.columns)}; each row needs labels of its own, present in every draw"
        )
    counts = np.bincount(row)
    if counts.min() == 1 and counts.max() > 2:  # a mistyped label, or a line of totals
        stray = keys.iloc[(counts[row] == 1).argmax()].to_dict()
        raise InputError(f"only one line has {stray}, so it is no row of draws; mend or delete it")
    if draw.max() >= counts.max():  # rows number their draws apart
        draw = np.argsort(np.argsort(cell)) - (np.cumsum(counts) - counts)[row]
    flat = frame_numbers(frame[[variable]])[:, 0]
    values = missing((len(counts), draw.max() + 1), flat.dtype)
    values[row, draw] = flat
    return Layout(values, labels)


def _lines_of(frame: pd.DataFrame, variable: str | None) -> tuple[pd.DataFrame, str | None]:
    """Keep the lines that hold draws of ``variable``, and name the column of their values."""
    named = {plain_name(name): name for name in frame.columns}
    if "value" not in named or (variable in frame and variable != named["value"]):
        return frame, variable
    if "outputtype" in named:
        frame = _hub_samples(frame, named["outputtype"], named["value"])
    if ".variable" in frame or ("variable" in named and variable not in (None, named["value"])):
        names = frame[named["variable"]]
        is_chosen = names == choose_variable(variable, list(names.unique()))
        frame = frame[is_chosen].drop(columns=named["variable"])
    elif variable is not None:
        return frame, variable
    return frame, named["value"]


def _hub_samples(frame: pd.DataFrame, kind: str, value: str) -> pd.DataFrame:
    """A forecast hub's file may give quantiles or means of the same rows too."""
    is_sample = (frame[kind].astype("string").str.lower() == "sample").to_numpy(
        bool, na_value=False
    )
    if not is_sample.all():
        tasks = frame.columns.drop([kind, value, *draw_counters(frame.columns)])
        row = _number_groups(frame, list(tasks), sort=False)
        if (lacking := ~np.isin(row, row[is_sample])).any():
            line = frame.iloc[lacking.argmax()]
            task = ", ".join(f"{name} {line[name]}" for name in tasks)
            raise not_draws(f"the row with {task} has only the {kind} {line[kind]!r}")
    return frame[is_sample].drop(columns=kind)


def _check_counters(frame: pd.DataFrame, counters: list[Hashable]) -> None:
    own = [name for name in counters if plain_name(name) not in _CHAINS]
    if len(own) > 1 and not plain_name(own[0]).startswith(_SAMPLER_COUNTERS):
        raise InputError(f"any of the columns {own} could number the draws; call that one draw")
    for name in own:
        levels = pd.to_numeric(pd.Series(frame[name].unique()).astype("string"), errors="coerce")
        if len(fractions := levels[levels.between(0, 1, inclusive="neither").fillna(False)]):
            raise not_draws(
                f"{name} has levels such as {fractions.iloc[0]}, so these are quantiles"
            )


def _label_columns(others: pd.DataFrame, draw: Indices, counters: list[Hashable]) -> pd.DataFrame:
    """Leave out the other sampled quantities, of which a hub's file has none."""
    varying = [name for name in others if _varies_by_draw(others[name], draw)]
    if not varying or plain_name(counters[-1]) == "outputtypeid":
        return others
    # Where rows number their draws apart, a label varies by draw too, but leaves equal groups.
    whole = [name for name in varying if others[name].dtype.kind in "iu"]
    keys = others.drop(columns=[name for name in varying if name not in whole])
    counts = np.bincount(_number_groups(keys, list(keys.columns), sort=False))
    if counts.min() == counts.max() > 1:
        return keys
    for name in whole:
        if others[name].groupby(draw).nunique().max() == 1:
            raise InputError(
                f"column {name!r} could label rows or be drawn itself; make it text, or drop it"
            )
    return others.drop(columns=varying)


def _number_groups(frame: pd.DataFrame, columns: list[Hashable], *, sort: bool) -> Indices:
    if not columns:
        return np.zeros(len(frame), dtype=np.intp)
    groups = frame.groupby(columns, sort=sort, dropna=False, observed=True)
    return np.asarray(groups.ngroup(), dtype=np.intp)


def _varies_by_draw(column: "pd.Series[float]", draw: Indices) -> bool:
    """Tell a sampled quantity from a label, whose set of values is the same in most draws."""
    if not pd.api.types.is_numeric_dtype(column):
        return False
    fingerprints = np.zeros(draw.max() + 1, dtype=np.uint64)
    np.add.at(fingerprints, draw, pd.util.hash_pandas_object(column, index=False).to_numpy())
    return bool(np.unique(fingerprints, return_counts=True)[1].max() <= len(fingerprints) / 2)


def _number_rows(keys: pd.DataFrame) -> tuple[Indices, pd.Index | None]:
    """Order rows by tidybayes' or xarray's own counter, or else as they first appear."""
    counters: list[Hashable] = [name for name in keys if name == ".row" or is_automatic_name(name)]
    others = [name for name in keys if name not in counters]
    row = _number_groups(keys, counters + others, sort=bool(counters))
    first = keys.iloc[np.unique(row, return_index=True)[1]].drop(columns=".row", errors="ignore")
    labels = index_of(first) if first.shape[1] else None
    return row, None if labels is None or is_positional(labels) else labels
