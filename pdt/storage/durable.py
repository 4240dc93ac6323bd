"""Changes to a local disk that outlast a power cut."""

import errno
import os
from pathlib import Path


def replace(partial: Path, target: Path) -> None:
    """Rename a file or link. Its content reaches the disk before its name does."""
    if not partial.is_symlink():
        sync(partial)
    partial.replace(target)
    sync(target.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def sync(path: Path) -> None:
    """Wait until a file's content, or the names in a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # as network file systems answer for a folder
            raise
    finally:
        os.close(descriptor)
