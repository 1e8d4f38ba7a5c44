"""The classes and functions that configs name by `_target_`."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from morphoscale.errors import InputError

Plain = bool | int | float | str | list["Plain"] | dict[str, "Plain"] | None


def locate(target: str) -> Any:
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{target} cannot be imported ({error}); check the name, and install its package or "
            "run the command in the folder that holds it"
        ) from error


@contextmanager
def working_folder_importable(is_wanted: bool) -> Iterator[None]:
    """A console script does not look there by itself. It comes last, so that it hides nothing."""
    folder = str(Path.cwd())
    if not is_wanted or folder in sys.path:
        yield
        return
    sys.path.append(folder)
    try:
        yield
    finally:
        sys.path.remove(folder)


def defaults_of(code: Any) -> dict[str, Any]:
    """Of a function's or class's arguments, with those that `**kwargs` hands to a base class."""
    defaults: dict[str, Any] = {}
    for owner in code.__mro__ if inspect.isclass(code) else [code]:
        try:
            parameters = inspect.signature(owner).parameters.values()
        except ValueError:  # written in C
            break
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty} | defaults
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return defaults


def is_plain(value: Any) -> bool:
    """Whether a config could hold it."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return type(value) in (bool, int, float, str, type(None))


def as_plain(value: Any) -> Plain:
    """The value, or else a description of it that is the same in every process."""
    if isinstance(value, list | tuple):
        return [as_plain(entry) for entry in value]
    if isinstance(value, dict):
        return {str(key): as_plain(entry) for key, entry in value.items()}
    if isinstance(value, set | frozenset):
        return as_plain(sorted(map(repr, value)))
    if is_plain(value):
        return value
    if inspect.isclass(value) or inspect.isroutine(value):
        return f"<{value.__qualname__}>"
    return f"<{re.sub(r' at 0x[0-9a-fA-F]+', '', repr(value))}>"
