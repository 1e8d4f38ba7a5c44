"""Fetching public files, and reporting damaged ones."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from morphoscale.errors import InputError, MissingDataError

_RETRIES = 4
_ALGORITHMS = {"sha256": "SHA-256", "md5": "MD5"}
_DAMAGE = (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def fetch(
    url: str,
    folder: Path,
    checksum: str | None = None,
    algorithm: str = "sha256",
    name: str | None = None,
) -> Path:
    """The file that `url` names, or `name`, in `folder`; downloaded unless it is there already.

    A download gets its name only once it has the length that the server announced, and the
    checksum if one is given. A file that is there already is checked, but never replaced.
    """
    import pooch

    path = folder / (name or url.rsplit("/", 1)[1])
    mismatch = f"its {_ALGORITHMS[algorithm]} is not {checksum}"
    if not path.exists():
        _download(url, path, checksum and f"{algorithm}:{checksum}", mismatch)
    elif checksum and pooch.file_hash(path, algorithm) != checksum:
        raise InputError(
            f"{path} is damaged or another version ({mismatch}); delete it and try again"
        )
    return path


def _download(url: str, path: Path, known_hash: str | None, mismatch: str) -> None:
    import pooch
    from requests import RequestException

    pooch.get_logger().setLevel("WARNING")
    files = pooch.Pooch(path.parent, "", {path.name: known_hash}, {path.name: url}, _RETRIES)
    try:
        files.fetch(path.name, progressbar=True)
    except (RequestException, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, RequestException) else mismatch
        raise MissingDataError(
            f"{url} could not be downloaded in {1 + _RETRIES} tries ({cause}); try again, "
            f"or fetch it yourself and put it in {path.parent}"
        ) from error


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turns a reader's errors into one that names the file."""
    from scipy.io.matlab import MatReadError

    try:
        yield path
    except (*_DAMAGE, MatReadError) as error:
        raise InputError(
            f"{path} is damaged or truncated ({error}); delete it and get it again"
        ) from error
