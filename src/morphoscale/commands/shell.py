"""What the console scripts share: Hydra's flags, interruptions, and errors in one line."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser

from morphoscale.commands.process import collecting_seldom, set_up_for, signals_restored
from morphoscale.errors import InputError
from morphoscale.runs.arguments import CommandLine
from morphoscale.runs.faults import explain
from morphoscale.runs.grid import Cell, compose_grid, composing, for_hydra
from morphoscale.runs.mistakes import NO_SWEEP


@contextmanager
def command(name: str) -> Iterator[list[str]]:
    """Yields the arguments. Hydra answers its own flags, such as `--help` and `--cfg job`."""
    arguments = sys.argv[1:]
    try:
        with signals_restored(), set_up_for(arguments), collecting_seldom():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            line = CommandLine.parse(arguments)
            if any(word.startswith("-") for word in line.overrides):
                _answer_flag(name, line)
                sys.exit()
            yield arguments
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to continue.", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"error: {message}")


def single(arguments: Sequence[str], name: str) -> Cell:
    cells = compose_grid(arguments, name, limit=2)
    if len(cells) > 1:
        raise InputError(NO_SWEEP)
    return cells[0]


def _answer_flag(name: str, line: CommandLine) -> None:
    parser = get_args_parser()
    flags, unknown = parser.parse_known_intermixed_args(line.overrides)
    is_answered = flags.help or flags.hydra_help or flags.cfg or flags.info
    if unknown or flags.config_path or flags.config_name or not is_answered:
        raise InputError(
            "the flags are -m, --config-dir, --help, --cfg and --info; settings are key=value"
        )
    with composing(line.config_dir) as configs:
        words = flags.overrides if flags.cfg or flags.info else []
        loader, flags.overrides = for_hydra(configs, name, words)
        hydra = Hydra(name, loader)
        if flags.help:
            hydra.app_help(name, parser, flags)
        elif flags.hydra_help:
            hydra.hydra_help(name, parser, flags)
        elif flags.cfg:
            hydra.show_cfg(name, flags.overrides, flags.cfg, flags.package, flags.resolve)
        else:
            hydra.show_info(flags.info, name, flags.overrides)
