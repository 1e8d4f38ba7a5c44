"""What was learned from a folder's files, kept until they change."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from tqdm import tqdm

from morphoscale.files import write_text


def remembered(
    root: Path, topic: str, stamps: dict[str, str], learn: Callable[[str], Any]
) -> dict[str, Any]:
    """`learn(name)` for each name whose stamp is new. It must give what JSON can hold.

    The answers lie in the user's cache folder, and are only ever a shortcut.
    """
    place = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:16]
    file = user_cache_path("morphoscale") / f"{place}-{topic}.json"
    known: dict[str, list[Any]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(file.read_bytes())
    new = [name for name, stamp in stamps.items() if name not in known or known[name][0] != stamp]
    try:
        for name in tqdm(new, "Reading", unit="file", leave=False, delay=2, disable=len(new) < 2):
            known[name] = [stamps[name], learn(name)]
    finally:  # after a bad file is mended, the others need not be read again
        if new:
            with suppress(OSError):
                write_text(file, json.dumps({n: known[n] for n in stamps if n in known}))
    return {name: known[name][1] for name in stamps}
