"""The five problems of Gorecki, Macke and Deistler (arXiv:2312.02674), vectorised."""

from pdt.amortized.problems import bvep, gaussian_linear, lotka_volterra, sir, toy

PROBLEMS = {
    "toy": toy.PROBLEM,
    "gaussian_linear": gaussian_linear.PROBLEM,
    "sir": sir.PROBLEM,
    "lotka_volterra": lotka_volterra.PROBLEM,
    "bvep": bvep.PROBLEM,
}
