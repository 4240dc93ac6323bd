"""Find CmdStan: the user's own, or one installed from conda-forge on first use."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from pdt.errors import FitError, InputError, PdtError
from pdt.models.cache import cache_folder
from pdt.models.conda import installed

CMDSTAN_VERSION = "2.39"


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder, the ``make`` that builds with it, and what to add to its environment."""

    cmdstan: Path
    make: str
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def stanc(self) -> Path:
        return self.cmdstan / "bin" / "stanc"

    @property
    def digest(self) -> str:
        """A hash of the version, the settings, and the place that executables link to."""
        files = [self.cmdstan / "makefile", self.cmdstan / "make" / "local"]
        content = b"".join(file.read_bytes() for file in files if file.exists())
        return hashlib.sha256(bytes(self.cmdstan) + content).hexdigest()[:12]


def find_toolchain() -> Toolchain:
    if own := os.environ.get("CMDSTAN"):
        toolchain = Toolchain(Path(own).expanduser().resolve(), os.environ.get("MAKE", "make"))
        if not toolchain.stanc.is_file():
            raise InputError(
                f"CMDSTAN is {own}, which has no bin/stanc. Run `make build` there, "
                "or unset CMDSTAN to have CmdStan installed"
            )
        return toolchain
    programs = _installed_prefix() / "bin"
    compiler = min([*programs.glob("*-g++"), *programs.glob("*-clang++")])
    path = f"{programs}{os.pathsep}{os.environ.get('PATH', '')}"
    return Toolchain(
        programs / "cmdstan", str(programs / "make"), {"CXX": compiler.name, "PATH": path}
    )


def _installed_prefix() -> Path:
    folder = cache_folder("toolchain")
    if any(character.isspace() for character in str(folder)):
        raise InputError(
            f"CmdStan cannot build under {folder.parent}, as its path has a space. "
            "Set PDT_CACHE_DIR to a folder that has none"
        )
    try:
        return installed("cmdstan", CMDSTAN_VERSION, folder)
    except PdtError as error:
        raise FitError(
            f"CmdStan {error}\nCheck the network, or set CMDSTAN to an installation of your own"
        ) from error
