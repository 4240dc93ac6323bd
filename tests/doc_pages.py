"""Extract the code blocks of a Markdown page, and follow them as its reader would.

A fence such as ```` ```stan title="model.stan" ```` is a file to write. Without a title, ``sh`` is
run by bash, and ``python`` blocks with no ``sh`` between them are run as one script. Any other
block, and any marked like ```` ```sh skip ````, is only for show.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r'^```(\w*)(?: title="(.+?)")?( skip)?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


@dataclass(frozen=True)
class Block:
    language: str
    title: str
    is_skipped: bool
    code: str


def blocks_of(page, language=None):
    """Return the blocks of ``page``, a path from the project's root, or those in one language."""
    found = FENCE.findall((ROOT / page).read_text(encoding="utf-8"))
    blocks = [Block(kind, title, bool(skip), code) for kind, title, skip, code in found]
    return [block for block in blocks if language in (None, block.language)]


def follow(page, folder):
    """Write and run the page's blocks in ``folder``, in order. Return what they print."""
    blocks = [b for b in blocks_of(page) if not b.is_skipped and (b.title or b.language in RUNNERS)]
    printed = []
    for (language, title), group in groupby(blocks, lambda block: (block.language, block.title)):
        code = "\n".join(block.code for block in group)
        if title:
            (folder / title).parent.mkdir(parents=True, exist_ok=True)
            (folder / title).write_text(code, encoding="utf-8")
        else:
            printed.append(_run([*RUNNERS[language], code], folder))
    return "".join(printed)


def _run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"
    return done.stdout
