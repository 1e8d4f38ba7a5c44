"""Which code a checkpoint may name."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from morphoscale import datasets, models, nn
from morphoscale.errors import InputError
from morphoscale.runs.targets import locate

Trust = str | Sequence[str] | None
"""A package's name, or several."""

_OURS = {
    f"{package.__name__}.{name}" for package in (datasets, models, nn) for name in package.__all__
}


def refuse_foreign_code(node: Any, file: Path, trust: Trust = None) -> None:
    """Raise unless each `_target_` below `node` is ours or trusted. No other is ever imported."""
    if isinstance(node, dict):
        if "_target_" in node:
            _check_target(str(node["_target_"]), file, _packages(trust))
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            refuse_foreign_code(child, file, trust)
    elif isinstance(node, str) and "${" in node:  # an interpolation could assemble any target
        raise InputError(f"{file} holds the unresolved setting {node!r}")


def is_trusted(target: str, trust: Trust) -> bool:
    try:
        _check_target(str(target), Path(), _packages(trust))
    except InputError:
        return False
    return True


def _check_target(target: str, file: Path, packages: list[str]) -> None:
    if target in _OURS:
        return
    if not _is_within(target, packages):
        raise InputError(
            f"{file} names {target!r}, which is not part of morphoscale{_remedy(target, packages)}"
        )
    code = locate(target)
    # A package also holds whatever it has imported, such as `os.system`.
    if not _is_within(str(getattr(code, "__module__", None)), packages):
        raise InputError(f"{file} names {target!r}, which is not defined in a trusted package")
    if not (inspect.isclass(code) or _builds_a_module(code)):
        raise InputError(
            f"{file} names {target!r}, which is no class; a function is only called if it is "
            "annotated as returning a torch.nn.Module"
        )


def _builds_a_module(code: Any) -> bool:
    if not inspect.isfunction(code):
        return False
    try:
        returned = inspect.get_annotations(code, eval_str=True).get("return")
    except NameError:
        return False
    return inspect.isclass(returned) and issubclass(returned, torch.nn.Module)


def _remedy(target: str, packages: list[str]) -> str:
    package = target.partition(".")[0]
    if not package.isidentifier() or package in ("morphoscale", *sys.stdlib_module_names):
        return ""
    names = [*packages, package]
    typed = f"trust={package}" if len(names) == 1 else f"'trust=[{','.join(names)}]'"
    return f"; if you trust {package} and this file, add {typed} (in Python, trust={names})"


def _is_within(name: str, packages: list[str]) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def _packages(trust: Trust) -> list[str]:
    names = [] if trust is None else list(trust) if isinstance(trust, list | tuple) else [trust]
    for name in names:
        if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
            raise InputError(f"trust takes names of packages, such as trust=lab, not {name!r}")
    return [str(name) for name in names]
