import logging
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hydra
import pytest
import torch
from fixtures import result_of
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

import morphoscale
from morphoscale.errors import DivergedError, InputError
from morphoscale.runs.sweep import SweepError

TINY = ("budget=smoke", "model=cnn", "recipe.steps=2", "data.test_size=1", "data.test_side=48")


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def process_state():
    loggers = [logging.getLogger(name) for name in ("", "morphoscale", "pytorch_lightning")]
    return {
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "sys": (list(sys.argv), list(sys.path), sys.stdout.errors, Path.cwd()),
        "logging": [(logger.level, list(logger.handlers)) for logger in loggers],
        "warnings": (list(warnings.filters), warnings.showwarning),
        "hydra": (GlobalHydra.instance().hydra, HydraConfig.initialized(), hydra.version.getbase()),
        "resolver": OmegaConf.create({"time": "${now:}"}).time,
        "torch": (torch.get_num_threads(), torch.get_rng_state().tolist()),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
    }


def test_calls_leave_the_process_as_it_was(monkeypatch):
    for module in ("train", "evaluate", "job"):
        monkeypatch.setattr(f"morphoscale.commands.{module}.tune_allocator", pytest.fail)
    for name in ("morphoscale", "pytorch_lightning"):
        logging.getLogger(name).setLevel(logging.WARNING)
    Path("conf").mkdir()
    words = [*TINY, "threads=2", "+trainer.deterministic=true", "--config-dir", Path("conf")]
    with hydra.initialize(version_base="1.2"):  # the caller is a Hydra program too
        OmegaConf.register_new_resolver("now", lambda *_: "the caller's", replace=True)
        before = process_state()
        run = morphoscale.train(*words)
        first, second = morphoscale.train(*words, "seed=0,1")
        [evaluated] = morphoscale.evaluate(f"run={second.folder}", "threads=2").values()
        report = morphoscale.make_report(*words, "seed=0,1")
        with pytest.raises(InputError, match="choose from"):
            morphoscale.train("lifting=box")
        assert process_state() == before
    assert run.metrics == result_of(run.folder)["metrics"] and first.folder == run.folder
    assert evaluated["metrics"] == second.metrics != first.metrics
    assert "2 of 2" in (report / "table.md").read_text("utf-8")


def test_threads_get_what_they_would_get_alone():
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda name: morphoscale.train(*TINY, f"paths.outputs={name}"), "ab"))
    first, second = ((run.folder / "curves.csv").read_text() for run in runs)
    assert first == second and runs[0].folder != runs[1].folder


def test_failures_are_raised():
    words = [*TINY, "recipe.steps=6"]
    with pytest.raises(DivergedError):
        morphoscale.train(*words, "recipe.optimizer.lr=1e38")
    with pytest.raises(SweepError, match="1 of 2 runs failed") as failure:
        morphoscale.train(*words, "recipe.optimizer.lr=1e38,0.01")
    assert [run.config["recipe"]["optimizer"]["lr"] for run in failure.value.failed] == [1e38]
    assert len(morphoscale.train("-m", *words)) == 1
    with pytest.raises(InputError, match="use the command"):
        morphoscale.train(*words, "trainer.accelerator=cpu", "trainer.devices=2")


@pytest.mark.parametrize(
    ("number", "handler", "stop"),
    [
        (signal.SIGINT, signal.default_int_handler, KeyboardInterrupt),
        (signal.SIGTERM, signal.SIG_DFL, SystemExit),
    ],
)
def test_an_interruption_reaches_the_caller_and_can_come_again(monkeypatch, number, handler, stop):
    monkeypatch.setattr(
        "morphoscale.runs.saving.Saving.save", lambda *_: signal.raise_signal(number)
    )
    previous = signal.signal(number, handler)
    try:
        with pytest.raises(stop) as raised:
            morphoscale.train(*TINY, "recipe.steps=6")
        assert stop is KeyboardInterrupt or raised.value.code == 143
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, previous)
