"""Find CmdStan: the user's own, or one installed from conda-forge on first use."""

import asyncio
import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from pdt.errors import FitError, InputError
from pdt.models.cache import cache_folder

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
    from filelock import FileLock

    folder = cache_folder("toolchain")
    prefix = folder / f"cmdstan-{CMDSTAN_VERSION}"
    # An environment cannot be renamed into place, so a marker tells a whole one.
    marker = prefix / "installed"
    if marker.exists():
        return prefix
    if any(character.isspace() for character in str(prefix)):
        raise InputError(
            f"CmdStan cannot build under {folder.parent}, as its path has a space. "
            "Set PDT_CACHE_DIR to a folder that has none"
        )
    with FileLock(folder / "install.lock"):
        if not marker.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            # The caller's thread may already run an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _install(prefix, folder / "downloads")).result()
            marker.touch()
    return prefix


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"cmdstan {CMDSTAN_VERSION}.*"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, downloads / "packages", show_progress=False)
    except Exception as error:  # rattler's exceptions share no base class
        raise FitError(
            f"CmdStan could not be installed from conda-forge: {error}\n"
            "Check the network, or set CMDSTAN to an installation of your own"
        ) from error
