"""Failures that a command reports in one line, with no traceback."""


class InputError(ValueError):
    """A setting or a file is wrong. The message names the cause and the remedy."""


class MissingDataError(InputError):
    """A data set is not on disk. The message says how to get it."""


class DivergedError(ArithmeticError):
    """Training produced NaN or infinity."""
