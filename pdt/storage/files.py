"""Files that are whole or absent, never half written."""

import uuid
from pathlib import Path


def hidden_sibling(path: Path) -> Path:
    """Return a fresh name beside ``path`` that dataset readers skip."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = hidden_sibling(path)
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
