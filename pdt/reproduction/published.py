"""The paper's last.fm and corn tables, made from the files that its authors published."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pdt.errors import InputError
from pdt.models.cache import cache_folder

BASE_URL = (
    "https://raw.githubusercontent.com/tkusmierczyk/correcting_approximate_bayesian_predictions/"
    "842e1d31b9b65fdba9a4e56a65a42d03cb5c6c3e/data/"
)
N_ARTISTS = 100
CORN_PROPERTIES = ("moisture", "oil", "protein", "starch")
WAVELENGTHS = tuple(f"nm{length}" for length in range(1100, 2500, 2))


@dataclass(frozen=True)
class PublishedFile:
    name: str
    sha256: str

    def locate(self, folder: Path | None) -> Path:
        """Return the checked file in ``folder``, or else download it into the cache."""
        return self._download() if folder is None else self._find(folder)

    def _download(self) -> Path:
        import pooch

        pooch.get_logger().setLevel(logging.WARNING)
        url = BASE_URL + self.name
        try:
            return Path(pooch.retrieve(url, self.sha256, self.name, cache_folder("downloads")))
        except (OSError, ValueError) as error:
            raise InputError(
                f"could not download {self.name}: {error}\n"
                f"Put {url} into a folder, and name that folder with --data"
            ) from error

    def _find(self, folder: Path) -> Path:
        import pooch

        path = folder / self.name
        remedy = f"--data must name a folder that holds {self.name}, from {BASE_URL}{self.name}"
        try:
            found = pooch.file_hash(str(path))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}. {remedy}") from error
        if found != self.sha256:
            raise InputError(f"{path} has the SHA-256 hash {found}, not {self.sha256}. {remedy}")
        return path


LASTFM = PublishedFile(
    "lastfm_data.csv", "0d99125183e22b56a6f787e09c8af5cd4a9787dab8f73293610eb0ea70b1b42b"
)
CORN = PublishedFile("corn.mat", "e28fd4be274a54ca57b1f2c67ef5a8bf4981f8314bcc73e4c64836fe658c46b5")


def lastfm_table(folder: Path | None) -> pd.DataFrame:
    return plays_table(np.loadtxt(LASTFM.locate(folder), delimiter=",")[:, :N_ARTISTS])


def corn_table(folder: Path | None) -> pd.DataFrame:
    from scipy.io import loadmat

    contents = loadmat(CORN.locate(folder), simplify_cells=True)
    properties = pd.DataFrame(contents["propvals"]["data"], columns=CORN_PROPERTIES)
    return spectra_table(contents["mp5spec"]["data"], properties)


def plays_table(plays: np.ndarray) -> pd.DataFrame:
    """Return one row for each cell of ``plays`` (n_users, n_artists), with the paper's split."""
    user, artist = np.indices(plays.shape).reshape(2, -1)
    is_test = np.random.RandomState(123).choice([0, 1], plays.size)
    return pd.DataFrame(
        {
            "user": user,
            "artist": artist,
            "log_plays": np.log1p(plays.ravel()),
            "split": np.where(is_test, "test", "train"),
        }
    )


def spectra_table(spectra: np.ndarray, properties: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each sample. As in the paper, the odd ones train."""
    sample = np.arange(len(spectra))
    labels = pd.DataFrame({"sample": sample, "split": np.where(sample % 2, "train", "test")})
    return pd.concat([labels, properties, pd.DataFrame(spectra, columns=WAVELENGTHS)], axis=1)
