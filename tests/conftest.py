import gc
import logging
import os
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import SimpleNamespace

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side
os.environ["WANDB_MODE"] = "offline"

import pytest
import torch
from fixtures import write_mnist, write_nuclei, write_rgbd

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


def pytest_collection_finish():
    """Scanning the libraries' objects for garbage, again and again, took 5% of the time."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def own_logging():
    """Logging that one test leaves set up would write into what a later one reads."""
    root = logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    yield
    root.setLevel(level)
    for handler in set(root.handlers) - set(handlers):
        if not type(handler).__module__.startswith("_pytest"):
            root.removeHandler(handler)


@pytest.fixture
def three_parts(monkeypatch):
    """Split even tiny kernel launches, unevenly."""
    threads = torch.get_num_threads()
    monkeypatch.setattr("morphoscale.ops.cpu.launch._SMALLEST_PARALLEL_JOB", 0)
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    """Generated stand-ins for MNIST, nyuv2_half and the nuclei, in their real formats."""
    folder = tmp_path_factory.mktemp("data")
    write_mnist(folder)
    write_rgbd(folder / "nyuv2_half")
    write_nuclei(folder / "nuclei")
    return folder


@pytest.fixture
def small_scenes(monkeypatch):
    """For tests that run many networks on disks and stars, and look at none of their scores."""
    from morphoscale.datasets import Shapes

    scene = Shapes._scene
    monkeypatch.setattr(
        Shapes,
        "_scene",
        lambda self, split, octaves, _, index: scene(self, split, octaves, 64, index),
    )


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture
def cli(tmp_path, data_folder, monkeypatch, capsys):
    """Runs a console script's entry point in this process, in a fresh folder that has data."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(data_folder)

    def run(command, *arguments, fails=False):
        monkeypatch.setattr(sys, "argv", [f"morphoscale-{command}", *map(str, arguments)])
        code = 0
        try:
            import_module(f"morphoscale.commands.{command}").main()
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        err += code if isinstance(code, str) else ""
        assert bool(code) == fails, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Writes a user's module `lab` and their files in `conf`, into a fresh working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # it may be rewritten within a second

    def write(code, **configs):
        sys.modules.pop("lab", None)
        (tmp_path / "lab.py").write_text(code)
        for name, text in configs.items():
            file = tmp_path / "conf" / f"{name.replace('__', '/')}.yaml"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        invalidate_caches()

    yield write
    sys.modules.pop("lab", None)
