"""The results of Gorecki, Macke and Deistler, from the markers of their Figures 3 and 5d."""

import pandas as pd

BUDGETS = (500, 1000, 5000, 10_000, 50_000, 100_000)

# BAM, then NPE-MC, in thousandths. For bvep it is the realised cost, and not a gap.
_THOUSANDTHS = {
    "toy": ((34, 10, 5, 4, 2, 2), (12, 4, 2, 1, 1, 0)),
    "gaussian_linear": ((36, 29, 29, 29, 8, 6), (20, 10, 2, 1, 2, 2)),
    "sir": ((64, 53, 10, 6, 1, 1), (134, 109, 71, 84, 17, 1)),
    "lotka_volterra alpha": ((204, 181, 89, 48, 16, 20), (168, 186, 162, 165, 48, 22)),
    "lotka_volterra beta": ((254, 112, 92, 104, 26, 46), (304, 316, 235, 209, 129, 119)),
    "lotka_volterra gamma": ((191, 111, 67, 68, 34, 33), (180, 184, 157, 157, 108, 95)),
    "lotka_volterra delta": ((214, 224, 129, 83, 39, 34), (389, 348, 268, 253, 68, 65)),
    "bvep": ((24, 22, 19, 19, 18, 19), (22, 22, 18, 18, 18, 19)),
}


def published_gaps(decision: str) -> pd.DataFrame:
    bam, npe = _THOUSANDTHS[decision]
    return pd.DataFrame({"published BAM": bam, "published NPE-MC": npe}, index=BUDGETS) / 1000
