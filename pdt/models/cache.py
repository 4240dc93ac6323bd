"""The folder that holds CmdStan, compiled programs and unpacked sources."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Return, and create, a subfolder of ``PDT_CACHE_DIR`` or of the user's cache."""
    import platformdirs

    root = os.environ.get("PDT_CACHE_DIR") or platformdirs.user_cache_dir("pdt")
    folder = Path(root).expanduser().resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
