"""What a run's id needs to know of a class or function that its config names."""

import json
import sys
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from morphoscale.fingerprints import digest
from morphoscale.remembering import remembered
from morphoscale.runs.targets import as_plain, defaults_of, is_plain, locate

DESCRIBED = "_described_"
_PACKAGE = Path(__file__).parents[1]


class Signature(TypedDict):
    defaults: dict[str, Any]
    """In plain values. An object cannot be stored, so it is `{DESCRIBED: its description}`."""
    bases: list[str]
    """By the names that their packages export, from the class itself upwards."""
    former_name: str | None
    added_settings: dict[str, Any]


def signature_of(target: str) -> Signature:
    """Our own are remembered, so that a report finds its runs without importing PyTorch."""
    if target.startswith("torch."):  # its defaults count as its code, and change with its versions
        return Signature(defaults={}, bases=[], former_name=None, added_settings={})
    if not target.startswith("morphoscale."):
        return _inspected(target)
    stored = _stored(target)
    if "torch" not in sys.modules:
        return stored
    signature = _inspected(target)
    if json.dumps(signature) != json.dumps(stored):  # the files changed under a running process
        _remembered(target, "outdated")
    return signature


def _inspected(target: str) -> Signature:
    code = locate(target)
    return Signature(
        defaults={
            name: value if is_plain(value) else {DESCRIBED: as_plain(value)}
            for name, value in defaults_of(code).items()
        },
        bases=[
            ".".join([*base.__module__.split(".")[:2], base.__name__])
            for base in getattr(code, "__mro__", [])
        ],
        former_name=getattr(code, "__dict__", {}).get("former_name"),  # it is not inherited
        added_settings=getattr(code, "added_settings", {}),
    )


@cache
def _stored(target: str) -> Signature:
    return _remembered(target, _sources())


def _remembered(target: str, stamp: str) -> Signature:
    topic = f"signature-{digest([target.encode()])}"
    return remembered(_PACKAGE, topic, {target: stamp}, _inspected)[target]


@cache
def _sources() -> str:
    return digest(path.read_bytes() for path in sorted(_PACKAGE.rglob("[!.]*.py")))
