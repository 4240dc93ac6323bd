"""Fit a compiled program with one of Stan's algorithms."""

import inspect
import logging
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pdt.errors import FitError, InputError
from pdt.forecasts.stan_csv import read_stan_csv, stan_csv_variables
from pdt.models.collapse import collapse_warning, count_distinct
from pdt.models.diagnostics import Diagnostics
from pdt.models.protocol import FIT_SECONDS, Fit, Posterior
from pdt.models.stan import health
from pdt.models.stan.files import SIGNIFICANT_FIGURES, stan_message, write_data

ATTEMPTS = 5

# For each algorithm: cmdstanpy's method, and its name for `iterations`.
_METHODS = {
    "meanfield": ("variational", "iter"),
    "fullrank": ("variational", "iter"),
    "pathfinder": ("pathfinder", "max_lbfgs_iters"),
    "laplace": ("laplace_sample", "iter"),
    "nuts": ("sample", "iter_warmup"),
}
_RESERVED_OPTIONS = {
    *("self", "data", "seed", "algorithm", "draws", "mode", "timeout", "require_converged"),
    *("output_dir", "time_fmt", "sig_figs", "refresh", "show_console", "show_progress"),
    *("save_diagnostics", "save_profile", "fixed_param"),
}


@dataclass(frozen=True)
class Inference:
    """``iterations`` caps ADVI and the optimisers, and is NUTS's warm-up; None is Stan's default.

    ``options`` go to cmdstanpy. ``timeout`` is in seconds for each fit.
    """

    algorithm: str = "meanfield"
    iterations: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    n_draws: int = 1000
    timeout: float | None = FIT_SECONDS

    def check(self) -> None:
        """Name an unknown algorithm or option."""
        if self.algorithm not in _METHODS:
            known = ", ".join(_METHODS)
            raise InputError(f"inference.algorithm: {self.algorithm!r} is not one of {known}")
        if not self.options:
            return
        from cmdstanpy import CmdStanModel

        method, iterations = _METHODS[self.algorithm]
        allowed = inspect.signature(getattr(CmdStanModel, method)).parameters.keys()
        allowed_names = sorted(allowed - _RESERVED_OPTIONS)
        if unknown := [repr(name) for name in self.options if name not in allowed_names]:
            raise InputError(
                f"inference.options: {self.algorithm} does not take {', '.join(unknown)}; "
                f"it takes {', '.join(allowed_names)}"
            )
        if iterations in self.options and self.iterations is not None:
            raise InputError(f"inference.options.{iterations} repeats inference.iterations")


class _AttemptError(Exception):
    """A failure that another seed may not meet."""


def infer(
    executable: Path,
    data: Mapping[str, Any],
    inference: Inference,
    seed: int,
    *,
    parameters: Sequence[str],
    only_parameters: bool,
) -> Fit:
    """Fit on ``seed``, and then on seeds derived from it, until one gives finite parameters."""
    given = {name: value for name, value in inference.options.items() if value is not None}
    inference = replace(inference, options=given)
    retries = np.random.SeedSequence(seed).generate_state(ATTEMPTS - 1)
    seeds = (seed % 2**32, *map(int, retries))
    for n_tried, attempt in enumerate(seeds, start=1):
        with tempfile.TemporaryDirectory(prefix="pdt-") as scratch:
            folder = Path(scratch)
            write_data(folder / "data.json", data)
            try:
                files = _run(executable, inference, attempt, folder)
                chains = _read_chains(files, parameters, only_parameters=only_parameters)
            except _AttemptError as error:
                failure = error
                continue
            diagnostics = _judge(inference, chains, parameters, "\n".join(_consoles(folder)))
        names = [name for name in chains[0] if not name.endswith("__")]
        draws = {name: np.concatenate([chain[name] for chain in chains]) for name in names}
        posterior = thin(draws, inference.n_draws)
        # Generated quantities may be random, and so differ between copies of one draw.
        n_distinct = count_distinct(
            [posterior[name] for name in parameters if name in posterior] or [*posterior.values()]
        )
        warnings = diagnostics.warnings + collapse_warning(inference.n_draws, n_distinct)
        return Fit(posterior, replace(diagnostics, seeds=seeds[:n_tried], warnings=warnings))
    raise FitError(
        f"{inference.algorithm} failed on each of the seeds {', '.join(map(str, seeds))}. "
        f"On the last:\n{failure}"
    )


def thin(posterior: Posterior, n_draws: int) -> Posterior:
    """Take evenly spaced draws, laid out so that one element's draws lie side by side."""
    return {
        name: np.asfortranarray(draws[np.arange(n_draws) * len(draws) // n_draws])
        for name, draws in posterior.items()
    }


def _run(executable: Path, inference: Inference, seed: int, folder: Path) -> list[Path]:
    """Run Stan on the data in ``folder``, and return one file of draws for each chain."""
    method = getattr(_load(executable), _METHODS[inference.algorithm][0])
    try:
        fit = method(
            data=str(folder / "data.json"),
            seed=seed,
            output_dir=folder,
            sig_figs=SIGNIFICANT_FIGURES,
            save_profile=True,  # or a program's profile statements write to the working directory
            **_arguments(inference),
        )
    except (RuntimeError, TimeoutError, TypeError, ValueError) as error:
        # cmdstanpy wraps what goes wrong in the optimiser that precedes a Laplace fit.
        cause = error.__cause__ or error
        if isinstance(cause, TimeoutError):
            raise FitError(
                f"{inference.algorithm} did not finish within {inference.timeout:g} s; "
                "raise inference.timeout, or lower inference.iterations"
            ) from None
        if isinstance(cause, TypeError | ValueError) and not _consoles(folder):
            raise InputError(f"inference.options: {cause}") from None
        if isinstance(error, ValueError) and not inference.options.get("adapt_engaged", True):
            # cmdstanpy cannot read output that has no adaptation block, sound as it is.
            return sorted(file for file in folder.glob("*.csv") if "profile" not in file.name)
        raise _AttemptError(_last_message(folder) or cause) from None
    files = fit.csv_files if inference.algorithm == "nuts" else [fit.csv_file]
    return [Path(file) for file in files]


def _load(executable: Path) -> Any:
    from cmdstanpy import CmdStanModel

    # Its warnings repeat what the diagnostics and errors say.
    logging.getLogger("cmdstanpy").disabled = True
    try:
        return CmdStanModel(exe_file=executable)
    except RuntimeError as error:
        raise FitError(f"{error} Upgrade the one that CMDSTAN names, or unset it") from None


def _arguments(inference: Inference) -> dict[str, Any]:
    options, n_draws = inference.options, inference.n_draws
    iterations = {_METHODS[inference.algorithm][1]: inference.iterations}
    arguments = iterations | options | {"timeout": inference.timeout}
    match inference.algorithm:
        case "nuts":
            return _nuts_defaults(inference) | iterations | options
        case "pathfinder":
            # Without resampling, or with one path, each path's own draws are the output.
            return {"num_single_draws": n_draws, "draws": n_draws} | arguments
        case "laplace":
            optimiser = {"iter": arguments.pop("iter"), "require_converged": False}
            return arguments | {
                "draws": n_draws,
                "opt_args": optimiser | options.get("opt_args", {}),
            }
    return arguments | {
        "algorithm": inference.algorithm,
        "draws": n_draws,
        "require_converged": False,
    }


def _nuts_defaults(inference: Inference) -> dict[str, Any]:
    chains = max(1, inference.options.get("chains", 4))
    # Refits already run side by side. cmdstanpy times each chain, so they share the limit.
    parallel = max(1, inference.options.get("parallel_chains", 1))
    per_chain = math.ceil(inference.n_draws / chains) * inference.options.get("thin", 1)
    return {
        "parallel_chains": parallel,
        "force_one_process_per_chain": True,
        "iter_sampling": max(1000, per_chain),
        "timeout": inference.timeout and inference.timeout / math.ceil(chains / parallel),
        "show_progress": False,
    }


def _consoles(folder: Path) -> list[str]:
    files = sorted(folder.glob("*stdout*.txt"), key=lambda file: file.stat().st_mtime_ns)
    return [file.read_text(errors="replace") for file in files]


def _last_message(folder: Path) -> str:
    return "".join(stan_message(console) for console in _consoles(folder)[-1:])


def _read_chains(
    files: Sequence[Path], parameters: Sequence[str], *, only_parameters: bool
) -> Sequence[Posterior]:
    try:
        names = stan_csv_variables(files[0])
        if only_parameters:
            names = [name for name in names if name in parameters or name.endswith("__")]
        chains = [read_stan_csv(file, names) for file in files]
    except InputError:
        said = _last_message(files[0].parent)
        raise _AttemptError(f"Stan wrote fewer draws than were asked for.\n{said}") from None
    for chain in chains:
        for name in parameters:
            if name in chain and not np.isfinite(chain[name]).all():
                raise _AttemptError(f"some draws of {name} are not finite")
    return chains


def _judge(
    inference: Inference, chains: Sequence[Posterior], parameters: Sequence[str], console: str
) -> Diagnostics:
    match inference.algorithm:
        case "nuts":
            return health.judge_nuts(chains, parameters, inference.options.get("max_treedepth", 10))
        case "pathfinder":
            return health.judge_pathfinder(chains[0], console)
        case "laplace":
            return health.judge_laplace(chains[0], console)
    return health.judge_advi(inference.algorithm, chains[0], console)
