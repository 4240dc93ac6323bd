"""Compile a Stan program once for each machine."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from pdt.errors import FitError
from pdt.models.cache import cache_folder
from pdt.models.source import Source
from pdt.models.stan.toolchain import Toolchain, find_toolchain


def executable(program: Source) -> Path:
    """Return the compiled ``program``, compiling it unless some process already has."""
    from filelock import FileLock

    toolchain = find_toolchain()
    folder = cache_folder("programs")
    target = folder / f"{program.digest}-{toolchain.digest}" / "model"
    if not target.exists():
        # One lock for all programs: builds share CmdStan's object files, and take 2 GB each.
        with FileLock(folder / "compile.lock"):
            if not target.exists():
                _build(program, toolchain, target)
    return target


def syntax_error(program: Source) -> str | None:
    """Return what Stan's translator objects to, if anything. No C++ is compiled."""
    with tempfile.TemporaryDirectory(prefix="pdt-") as scratch:
        return _translate(program, find_toolchain(), Path(scratch, "model.hpp"))


def _build(program: Source, toolchain: Toolchain, target: Path) -> None:
    # make cannot take a path with spaces, so it never sees the user's.
    with tempfile.TemporaryDirectory(prefix="pdt-") as scratch:
        built = Path(scratch, "model")
        if error := _translate(program, toolchain, built.with_suffix(".hpp")):
            raise FitError(error)
        make = _run([toolchain.make, str(built)], toolchain.cmdstan, toolchain)
        if make.returncode:
            raise FitError(f"{program.path} does not compile:\n{make.stderr[-3000:].strip()}")
        # The rename is atomic, so a killed build leaves nothing under the final name.
        target.parent.mkdir(exist_ok=True)
        shutil.copy(built, target.with_suffix(".partial"))
        target.with_suffix(".partial").replace(target)


def _translate(program: Source, toolchain: Toolchain, header: Path) -> str | None:
    path = program.locate()
    options = ["--include-paths=.", "--name=model", f"--o={header}"]
    stanc = _run([str(toolchain.stanc), *options, f"./{path.name}"], path.parent, toolchain)
    return f"{program.path} does not compile:\n{stanc.stderr.strip()}" if stanc.returncode else None


def _run(
    command: list[str], folder: Path, toolchain: Toolchain
) -> subprocess.CompletedProcess[str]:
    environment = os.environ | toolchain.environment
    environment.pop("MAKEFLAGS", None)  # those of a make that started us
    try:
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise FitError(f"{command[0]} cannot be run: {error.strerror}") from error
