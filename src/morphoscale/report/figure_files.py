"""A figure's files. Removing them needs no Matplotlib, which is slow to import."""

from pathlib import Path
from typing import TYPE_CHECKING

from morphoscale.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".pdf", ".png")


def save_figure(figure: "Figure", stem: Path) -> Path:
    """As PDF and PNG; returns the PNG."""
    from matplotlib import rc_context

    for suffix in _SUFFIXES:
        with atomic(Path(f"{stem}{suffix}")) as partial, rc_context({"pdf.fonttype": 42}):
            figure.savefig(partial, dpi=150)
    return Path(f"{stem}.png")


def remove_figure(stem: Path) -> None:
    """An earlier figure would pass for that of the results beside it."""
    for suffix in _SUFFIXES:
        Path(f"{stem}{suffix}").unlink(missing_ok=True)
