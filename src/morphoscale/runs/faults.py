"""Saying in one line why something failed."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import InstantiationException

from morphoscale.errors import DivergedError, InputError
from morphoscale.runs.sweep import SweepError

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "bad_alloc")


def explain(error: BaseException) -> str | None:
    """The cause and the remedy, or None for an error that is a bug and needs its traceback."""
    text = str(error)
    if isinstance(error, SweepError):
        return text
    if "DataLoader worker" in text:  # it arrives wrapped in the worker's traceback
        text = text.strip().splitlines()[-1].partition(": ")[2]
    if isinstance(error, InputError):
        return text
    if isinstance(error, DivergedError):
        return f"training diverged: {text}; lower recipe.optimizer.lr"
    if is_out_of_memory(error):
        return "out of memory; lower recipe.batch_size or recipe.crop, or use a smaller model"
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"the disk is full ({error.strerror}); free some space and run the command again"
        return text
    return None


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in _OUT_OF_MEMORY)


@contextmanager
def settings_of(section: str) -> Iterator[None]:
    """Blame a constructor's complaint on the settings."""
    try:
        yield
    except InputError:
        raise
    except (InstantiationException, ImportError, TypeError, ValueError) as error:
        cause = error.__cause__ if isinstance(error, InstantiationException) else None
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"{section}: {str(cause or error).splitlines()[0]}") from error
