"""What the commands share: paths as typed, Hydra's flags, and errors in one line."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString

from morphoscale.errors import InputError
from morphoscale.layout import has_masks
from morphoscale.runs.faults import explain
from morphoscale.runs.grid import Cell, compose_grid

_PATH_KEYS = ("paths.data", "paths.outputs", "paths.runs", "data.root", "run", "input", "output")
_NOWHERE = logging.NullHandler()
_MULTIRUN = ("-m", "--multirun")
_CLASSIFICATION_DEFAULTS = {
    "model": "scale_classifier",
    "recipe.crop": "null",
    "recipe.flip": "false",
}


def quote_paths(arguments: Sequence[str]) -> list[str]:
    """Hydra's grammar rejects accents and parentheses, and reads a comma as a sweep."""
    quoted = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        if equals and key in _PATH_KEYS and not is_quoted:
            value = QuotedString(value.replace("${", r"\${"), Quote.single).with_quotes()
        quoted.append(key + equals + value)
    return quoted


def follow_folder(arguments: Sequence[str]) -> list[str]:
    """A folder of class folders needs other defaults, which Hydra cannot tell from its name."""
    given = by_key(arguments)
    root = Path(given.get("data.root", "").strip("'\"")).expanduser()
    if (
        given.get("data") != "folder"
        or "data.root" not in given
        or not root.is_dir()
        or has_masks(root)
    ):
        return list(arguments)
    taken = {*given, *(["model"] if given.get("variant") in ("cnn", "unet") else [])}
    return [
        *arguments,
        *(f"{k}={v}" for k, v in _CLASSIFICATION_DEFAULTS.items() if k not in taken),
    ]


def hydra_main(config_name: str, function: Callable[[Any], None], arguments: Sequence[str]) -> None:
    sys.argv[1:] = arguments
    hydra.main("pkg://morphoscale.configs", config_name, version_base="1.3")(function)()


def silence_libraries() -> None:
    """Their warnings go to a run's log, and not to the terminal."""
    logging.captureWarnings(True)
    logging.getLogger().addHandler(_NOWHERE)


def by_key(arguments: Sequence[str]) -> dict[str, str]:
    return dict(argument.partition("=")[::2] for argument in arguments)


@contextmanager
def command(config_name: str) -> Iterator[list[str]]:
    """Yields the overrides. Hydra answers its own flags, such as `--help` and `--cfg job`."""
    silence_libraries()
    previous = signal.signal(signal.SIGTERM, _interrupt)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        arguments = [argument for argument in sys.argv[1:] if argument not in _MULTIRUN]
        arguments = quote_paths(
            arguments if config_name == "evaluate" else follow_folder(arguments)
        )
        if any(argument.startswith("-") for argument in arguments):
            hydra_main(config_name, _refuse_flags, arguments)
            sys.exit()
        yield arguments
    except (KeyboardInterrupt, SystemExit) as stop:
        # Lightning turns an interruption into an exit of its own.
        if not any(isinstance(cause, KeyboardInterrupt) for cause in (stop, stop.__context__)):
            raise
        print("\nInterrupted. Run the same command again to continue.", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"error: {message}")
    finally:
        signal.signal(signal.SIGTERM, previous)


def single(arguments: Sequence[str], config_name: str) -> Cell:
    cells = compose_grid(arguments, config_name)
    if len(cells) > 1:
        raise InputError("this command does not sweep; give each setting one value")
    return cells[0]


def _interrupt(*_: Any) -> None:
    raise KeyboardInterrupt


def _refuse_flags(_: Any) -> None:
    sys.exit("error: the flags are -m, --help, --cfg and --info; settings are key=value")
