"""What a command changes in its process, and how that is put back."""

import atexit
import codecs
import gc
import io
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from morphoscale.runs.arguments import CommandLine
from morphoscale.runs.targets import working_folder_importable

SEVERAL_DEVICES = (
    "for several devices Lightning would start your whole program again; use the command instead"
)
_ONE_CALL_AT_A_TIME = threading.RLock()
_STAND_INS = str.maketrans({"−": "-", "–": "-", "…": "...", "±": "+-", "×": "x"})


@contextmanager
def set_up_for(arguments: Sequence[str]) -> Iterator[None]:
    """Any text can be printed, warnings go to a run's log, and the user's code can be found."""
    has_own_code = CommandLine.parse(arguments).config_dir is not None
    with _printing_anything(), _warnings_logged(), working_folder_importable(has_own_code):
        yield


@contextmanager
def python_call(overrides: Sequence[object]) -> Iterator[list[str]]:
    """Yields the overrides as text, and leaves the caller's process as it found it.

    Calls take turns, because PyTorch's seed and thread count belong to the whole process.
    """
    arguments = [str(override) for override in overrides]
    with _ONE_CALL_AT_A_TIME, set_up_for(arguments), ExitStack() as stack:
        for restorer in (_torch_restored, _loggers_restored, signals_restored):
            stack.enter_context(restorer())
        from pytorch_lightning.utilities.exceptions import SIGTERMException

        try:
            yield arguments
        except SIGTERMException:  # it would end the program with status 0
            sys.exit(128 + signal.SIGTERM)


@contextmanager
def signals_restored() -> Iterator[None]:
    """Lightning turns Ctrl-C into an exit and ignores it from then on; this undoes both."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in handlers.items():
            if handler is not None:  # None is one that Python did not install
                signal.signal(number, handler)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Searching the libraries' objects for garbage takes seconds, on import and on exit."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _torch_restored() -> Iterator[None]:
    import torch

    threads, benchmark = torch.get_num_threads(), torch.backends.cudnn.benchmark
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(gpus):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = benchmark
        torch.use_deterministic_algorithms(is_deterministic, warn_only=warn_only)


@contextmanager
def _loggers_restored() -> Iterator[None]:
    import pytorch_lightning  # noqa: F401  (importing it sets its loggers' levels)

    names = ("", "morphoscale", "pytorch_lightning", "lightning_fabric")
    levels = {name: logging.getLogger(name).level for name in names}
    try:
        yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


@contextmanager
def _warnings_logged() -> Iterator[None]:
    def log(message: Any, category: Any, file: str, line: int, *_: Any) -> None:
        text = warnings.formatwarning(message, category, file, line)
        logging.getLogger("py.warnings").warning("%s", text)

    nowhere = logging.NullHandler()  # with no handler at all, logging prints to the terminal
    logging.getLogger().addHandler(nowhere)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = log  # type: ignore[assignment]
            yield
    finally:
        logging.getLogger().removeHandler(nowhere)


@contextmanager
def _printing_anything() -> Iterator[None]:
    """A redirected stream may have a narrow encoding, such as Windows's cp1252."""
    codecs.register_error("morphoscale", _stand_in)
    with ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stack.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors="morphoscale")
        yield


def _stand_in(error: Any) -> tuple[str, int]:
    text = error.object[error.start : error.end].translate(_STAND_INS)
    return text.encode("ascii", "backslashreplace").decode(), error.end
