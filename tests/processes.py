"""Commands in processes of their own, forked so that they need not import PyTorch again."""

import multiprocessing
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path


class Command:
    """A console script, started in a new session. `env` adds to the environment."""

    def __init__(self, name, *arguments, env=None):
        import_module("morphoscale.runs.completion")
        self._log = Path(tempfile.mkdtemp()) / "log"
        self._log.touch()
        self.process = multiprocessing.get_context("fork").Process(
            target=self._run, args=(name, arguments, env or {})
        )
        self.process.start()

    def _run(self, name, arguments, env):
        os.setsid()
        os.environ.update(env)
        sys.stdout = sys.stderr = self._log.open("w", buffering=1)
        # For several devices, Lightning starts this script again.
        sys.modules["__main__"].__spec__ = None
        sys.argv = [
            str(Path(sys.executable).with_name(f"morphoscale-{name}")),
            *map(str, arguments),
        ]
        import_module(f"morphoscale.commands.{name}").main()

    @property
    def output(self):
        return self._log.read_text()

    def wait(self):
        """Its exit status."""
        self.process.join(200)
        self.process.kill()
        return self.process.exitcode

    def check(self):
        assert self.wait() == 0, self.output
