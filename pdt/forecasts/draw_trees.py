"""Read draws from ArviZ's groups, or a plain xarray dataset, in a netCDF file or a zarr store."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pdt.errors import InputError
from pdt.forecasts.draws import Draws, Observed, as_draws
from pdt.forecasts.layout import checked_axis, choose_variable, contradiction

# In order of preference. The root is where xarray saves a plain Dataset or DataArray.
_PREDICTIVE_GROUPS = ("/predictions", "/posterior_predictive", "/posterior", "/")
_IN_SAMPLE_GROUPS = ("/posterior_predictive", "/posterior")


def read_tree(path: Path, variable: str | None, draw_axis: int | None, group: str | None) -> Draws:
    import xarray as xr

    options: dict[str, Any] = {"engine": "h5netcdf"}
    if path.is_dir():
        options = {"engine": "zarr", "consolidated": False}
    # As a tree, since a group's labels may be stored only in the groups above it.
    with xr.open_datatree(path, **options) as tree:
        groups: dict[str, Any] = {node.path: dict(node.data_vars) for node in tree.subtree}
        group = _choose_group(groups, variable, group)
        array = groups[group][choose_variable(variable, list(groups[group]))].load()
        drawn = [axis for axis, dim in enumerate(array.dims) if dim in ("chain", "draw", "sample")]
        if drawn and draw_axis is not None and checked_axis(draw_axis, array.shape) not in drawn:
            raise contradiction(draw_axis, f"the dimensions are {array.dims}")
        draws = as_draws(array, draw_axis)
        return replace(draws, fitted_on=_observed(groups)) if group in _IN_SAMPLE_GROUPS else draws


def _choose_group(groups: dict[str, Any], variable: str | None, group: str | None) -> str:
    wanted = _PREDICTIVE_GROUPS if group is None else ("/" + group.strip("/"),)
    for name in wanted:
        if groups.get(name) and (variable is None or variable in groups[name]):
            return name
    listing = "; ".join(f"{name}: {', '.join(held)}" for name, held in groups.items() if held)
    raise InputError(
        f"found no variable {'' if variable is None else f'{variable!r} '}in {', '.join(wanted)}. "
        f"The file holds {listing or 'nothing'}. Choose with variable= and group="
    )


def _observed(groups: dict[str, Any]) -> tuple[Observed, ...]:
    observed, densities = groups.get("/observed_data", {}), groups.get("/log_likelihood", {})
    # Stan's log_lik is not named after its outcome.
    sole = [*densities.values()] if len(densities) == 1 and not densities.keys() & observed else []
    found = []
    for name, outcomes in observed.items():
        density = densities.get(name, sole[0] if sole else None)
        if outcomes.dtype.kind in "biuf":
            found.append(Observed(outcomes.load(), None if density is None else density.load()))
    return tuple(found)
