"""Making a folder so that an interruption leaves nothing under its name."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def create_whole(folder: Path, write: Callable[[Path], None]) -> None:
    """Have `write` fill a hidden folder, and rename that. A folder that exists is left alone."""
    staged = folder.with_name(f".partial-{folder.name}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if folder.exists():
            return
        shutil.rmtree(staged, ignore_errors=True)
        write(staged)
        staged.rename(folder)
