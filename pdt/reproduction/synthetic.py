"""Figure 5's table, and small stand-ins for the tables that need a download."""

import numpy as np
import pandas as pd

from pdt.reproduction.published import WAVELENGTHS, plays_table, spectra_table

N_POINTS = 500


def sine_table() -> pd.DataFrame:
    """Return the paper's 500 points on a sine, and as many again to test on, in order of x."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-10.5, 10.5, 2 * N_POINTS)
    y = 7 * np.sin(0.75 * x) + 0.5 * x + 3 * rng.standard_normal(len(x))
    points = pd.DataFrame({"x": x, "y": y})
    points = (points - points[:N_POINTS].mean()) / points[:N_POINTS].std()
    points["split"] = np.repeat(["train", "test"], N_POINTS)
    return points.sort_values("x").reset_index(names="point")


def lastfm_stand_in() -> pd.DataFrame:
    """Return plays of low rank, of which about half are zero."""
    rng = np.random.default_rng(0)
    taste = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 50))
    return plays_table(rng.poisson(np.exp(1.5 * taste.clip(max=4) - 0.5)))


def corn_stand_in() -> pd.DataFrame:
    """Return smooth spectra, on which starch depends weakly and with a large offset."""
    rng = np.random.default_rng(0)
    spectra = 0.3 + 0.002 * rng.normal(size=(80, len(WAVELENGTHS))).cumsum(axis=1)
    starch = 62 + 10 * spectra[:, 400] + 0.5 * rng.normal(size=len(spectra))
    return spectra_table(spectra, pd.DataFrame({"starch": starch}))
