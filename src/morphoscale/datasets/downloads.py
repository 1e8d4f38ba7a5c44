"""Fetching public files."""

from pathlib import Path

import pooch

from morphoscale.errors import InputError, MissingDataError


def fetch(url: str, folder: Path, size: int | None = None) -> Path:
    """The file that `url` names, in `folder`; downloaded unless it is there already.

    A download gets its name only once it has the length that the server announced.
    """
    path = folder / url.rsplit("/", 1)[1]
    if not path.exists():
        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(url, None, path.name, folder, progressbar=True)
        except OSError as error:
            raise MissingDataError(
                f"{url} could not be downloaded ({type(error).__name__}); try again, "
                f"or fetch it yourself and put it in {folder}"
            ) from error
    if size is not None and path.stat().st_size != size:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes instead of {size:,}; delete it and try again"
        )
    return path
