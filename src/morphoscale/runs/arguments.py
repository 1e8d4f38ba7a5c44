"""The words of a command line: its flags, and overrides whose paths are taken as typed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from morphoscale.errors import InputError

_PATH_KEYS = (
    *("paths.data", "paths.outputs", "paths.runs", "data.root", "model.weights"),
    *("init", "run", "input", "output"),
)


@dataclass
class CommandLine:
    overrides: list[str] = field(default_factory=list)
    config_dir: Path | None = None
    has_multirun_flag: bool = False

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "CommandLine":
        """Other flags, such as `--cfg job`, stay among the overrides."""
        line, words = cls(), iter(arguments)
        for word in words:
            key, equals, value = word.partition("=")
            if word in ("-m", "--multirun"):
                line.has_multirun_flag = True
            elif key in ("--config-dir", "-cd"):
                if line.config_dir:
                    raise InputError("--config-dir takes one folder")
                line.config_dir = _config_folder(value if equals else next(words, ""))
            elif (
                equals
                and key.lstrip("+") in _PATH_KEYS
                and not (value == "null" and key in ("init", "model.weights"))
            ):
                line.overrides.append(f"{key}={value if _is_quoted(value) else quoted(value)}")
            else:
                line.overrides.append(word)
        return line

    @property
    def flags(self) -> list[str]:
        """What another command line needs to see the same config files."""
        return [f"--config-dir={self.config_dir}"] if self.config_dir else []

    def typed(self, key: str) -> str | None:
        """The last value given for `key`."""
        return dict(word.partition("=")[::2] for word in self.overrides).get(key)


def quoted(path: str | Path) -> str:
    """Hydra's grammar rejects accents and parentheses, and reads a comma as a sweep."""
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


def _is_quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] and value[0] in "'\""


def _config_folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        raise InputError(f"--config-dir needs a folder, and {name!r} is none")
    return folder.resolve()
