"""Fetching public files."""

from pathlib import Path

import pooch
from requests import RequestException

from morphoscale.errors import InputError, MissingDataError

_RETRIES = 4


def fetch(url: str, folder: Path, sha256: str | None = None) -> Path:
    """The file that `url` names, in `folder`; downloaded unless it is there already.

    A download gets its name only once it has the length that the server announced, and the
    checksum if one is given. A file that is there already is checked, but never replaced.
    """
    path = folder / url.rsplit("/", 1)[1]
    if not path.exists():
        _download(url, path, sha256)
    elif sha256 and pooch.file_hash(path) != sha256:
        raise InputError(
            f"{path} is damaged or another version (its SHA-256 is not {sha256}); "
            "delete it and try again"
        )
    return path


def _download(url: str, path: Path, sha256: str | None) -> None:
    pooch.get_logger().setLevel("WARNING")
    files = pooch.Pooch(path.parent, "", {path.name: sha256}, {path.name: url}, _RETRIES)
    try:
        files.fetch(path.name, progressbar=True)
    except (RequestException, ValueError) as error:
        is_transfer = isinstance(error, RequestException)
        cause = type(error).__name__ if is_transfer else f"its SHA-256 is not {sha256}"
        raise MissingDataError(
            f"{url} could not be downloaded in {1 + _RETRIES} tries ({cause}); try again, "
            f"or fetch it yourself and put it in {path.parent}"
        ) from error
