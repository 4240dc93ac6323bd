"""Install a program from conda-forge into the cache, with no conda on the machine."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pdt.errors import PdtError


def installed(package: str, version: str, folder: Path) -> Path:
    """Return the prefix under ``folder`` that holds the package, installing it on first use."""
    from filelock import FileLock

    prefix = folder / f"{package}-{version}"
    # An environment cannot be renamed into place, so a marker tells a whole one.
    marker = prefix / "installed"
    if marker.exists():
        return prefix
    with FileLock(folder / "install.lock"):
        if not marker.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            installing = _install(f"{package} {version}.*", prefix, folder / "downloads")
            # The caller's thread may already run an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, installing).result()
            marker.touch()
    return prefix


async def _install(requirement: str, prefix: Path, downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [requirement],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, downloads / "packages", show_progress=False)
    except Exception as error:  # rattler's exceptions share no base class
        raise PdtError(f"could not be installed from conda-forge: {error}") from error
