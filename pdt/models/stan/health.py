"""Judge a finished fit by the diagnostics that suit its algorithm."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pdt.arrays import Array
from pdt.forecasts.importance import FEWEST_DRAWS, HIGHEST_PARETO_K, importance_weights
from pdt.models.diagnostics import Diagnostics
from pdt.models.protocol import Posterior

# Vehtari et al. (2021), "Rank-normalization, folding, and localization".
_HIGHEST_R_HAT = 1.01
_LOWEST_ESS_PER_CHAIN = 100


def judge_advi(algorithm: str, output: Posterior, console: str) -> Diagnostics:
    converged = "ELBO CONVERGED" in console
    measures = {}
    if trace := re.findall(r"^\s*(\d+)\s+(-?\d+\.\d+)\s+\S+\s+\S+", console, re.MULTILINE):
        measures = {"iterations": float(trace[-1][0]), "elbo": float(trace[-1][1])}
    measures |= _pareto_k(output["log_p__"] - output["log_g__"])
    warnings = [] if converged else ["ADVI reached its iteration limit before it converged"]
    return _approximation(algorithm, converged, measures, warnings)


def judge_laplace(output: Posterior, console: str) -> Diagnostics:
    converged = "Convergence detected" in console
    warnings = [] if converged else ["the optimiser stopped before it found the mode"]
    measures = _pareto_k(output["log_p__"] - output["log_q__"])
    return _approximation("laplace", converged, measures, warnings)


def judge_pathfinder(output: Posterior, console: str) -> Diagnostics:
    n_draws, n_distinct = len(output["lp__"]), len(np.unique(output["lp_approx__"]))
    measures = {"distinct_draws": float(n_distinct)}
    # Once the draws are resampled, only Stan can tell k, and it does so only above 0.7.
    if stated := re.search(r"Pareto k value \(([^)]+)\)", console):
        measures["pareto_k"] = float(stated[1])
    elif n_distinct == n_draws:
        measures |= _pareto_k(output["lp__"] - output["lp_approx__"])
    return _approximation("pathfinder", None, measures, [])


def judge_nuts(
    chains: Sequence[Posterior], parameters: Sequence[str], max_depth: int
) -> Diagnostics:
    divergences = sum(int(chain["divergent__"].sum()) for chain in chains)
    saturated = sum(int((chain["treedepth__"] >= max_depth).sum()) for chain in chains)
    measures = _mixing(chains, parameters)
    warnings = []
    if measures.get("r_hat", 1) > _HIGHEST_R_HAT:
        warnings.append(f"the chains have not mixed: R-hat reaches {measures['r_hat']:.3f}")
    ess = min(measures.get("ess_bulk", np.inf), measures.get("ess_tail", np.inf))
    if ess < _LOWEST_ESS_PER_CHAIN * len(chains):
        warnings.append(f"the effective sample size is as low as {ess:.0f}")
    if divergences:
        warnings.append(f"{divergences} transitions diverged; try a higher adapt_delta")
    converged = not warnings if measures or warnings else None
    if saturated:
        warnings.append(f"{saturated} transitions reached max_treedepth")
    measures |= {"divergences": float(divergences), "max_treedepth_hits": float(saturated)}
    return Diagnostics("nuts", (), converged, measures, tuple(warnings))


def _mixing(chains: Sequence[Posterior], parameters: Sequence[str]) -> dict[str, float]:
    """Return the worst R-hat and effective sample sizes among the parameters."""
    from arviz_stats.base.array import array_stats  # takes a second to import

    names = [name for name in ("lp__", *parameters) if name in chains[0]]
    columns = [np.hstack([c[name].reshape(len(c[name]), -1) for name in names]) for c in chains]
    draws = np.stack(columns).transpose(2, 0, 1)  # (parameter, chain, draw)
    draws = draws[np.ptp(draws, axis=(1, 2)) > 0]  # such as the zeros of a Cholesky factor
    if len(draws) == 0:
        return {"ess_bulk": 0.0}
    statistics: Any = array_stats
    with np.errstate(all="ignore"):
        worst = {
            "r_hat": np.fmax.reduce(statistics.rhat(draws)),
            "ess_bulk": np.fmin.reduce(statistics.ess(draws, method="bulk")),
            "ess_tail": np.fmin.reduce(statistics.ess(draws, method="tail", prob=(0.05, 0.95))),
        }
    return _finite(worst)


def _pareto_k(log_ratios: Array) -> dict[str, float]:
    log_ratios = log_ratios[np.isfinite(log_ratios)]
    if len(log_ratios) < FEWEST_DRAWS:
        return {}
    return {"pareto_k": importance_weights(log_ratios)[1]}


def _approximation(
    algorithm: str, converged: bool | None, measures: dict[str, float], warnings: list[str]
) -> Diagnostics:
    if (k := measures.get("pareto_k", 0)) > HIGHEST_PARETO_K:
        size = f"{k:.2f}" if np.isfinite(k) else "too large to estimate"
        warnings = [*warnings, f"the approximation is far from the posterior: Pareto k is {size}"]
    return Diagnostics(algorithm, (), converged, _finite(measures), tuple(warnings))


def _finite(measures: dict[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in measures.items() if np.isfinite(value)}
