"""What the commands' speed rests on. Times belong to the benchmark."""

import runpy
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import pytest
from fixtures import ROOT, write_cells

from morphoscale.deploy import TrainedModel, pipeline
from morphoscale.runs import signatures

SEGMENTER = f"run={next((ROOT / 'tests/released/runs').glob('folder-pyramid*seed0*'))}"
REPORT = """
import sys
from morphoscale.commands.report import main
main()
assert not {"torch", "pytorch_lightning"} & set(sys.modules)
"""


@pytest.mark.usefixtures("small_scenes")
def test_a_table_needs_no_pytorch(cli):
    signatures._stored.cache_clear()  # as in a new process; other tests change the defaults
    settings = ["budget=smoke", "recipe.steps=1", "lifting.levels=1"]
    cli("train", *settings)
    table = subprocess.check_output([sys.executable, "-c", REPORT, *settings], text=True)
    assert "1 of 1 runs" in table


@pytest.mark.parametrize("is_large", [False, True])
def test_the_next_file_is_read_during_a_prediction_unless_this_one_is_large(
    is_large, cli, monkeypatch
):
    write_cells(Path("cells"), 2)
    read, predict = TrainedModel.read, TrainedModel.predict
    second_is_read, overlaps = threading.Event(), []

    def watched_read(model, path, *rest):
        if path.stem == "1":
            second_is_read.set()
        return read(model, path, *rest)

    def watched_predict(*arguments):
        overlaps.append(second_is_read.wait(0.2 if is_large else 30))
        return predict(*arguments)

    monkeypatch.setattr(TrainedModel, "read", watched_read)
    monkeypatch.setattr(TrainedModel, "predict", watched_predict)
    monkeypatch.setattr(pipeline, "_LARGEST_IN_COMPANY", 10 if is_large else 10**6)
    assert "2 of 2" in cli("predict", SEGMENTER, "input=cells/images", "output=out").out
    assert overlaps == [not is_large, True]


def test_an_image_that_ran_out_of_memory_is_let_go(cli, monkeypatch):
    write_cells(Path("cells"), 4)
    pictures, alive = [], []

    def failing(model, picture, *_):
        alive.append(sum(reference() is not None for reference in pictures))
        pictures.append(weakref.ref(picture.pixels))
        raise MemoryError

    monkeypatch.setattr(TrainedModel, "predict", failing)
    monkeypatch.setattr(pipeline, "_LARGEST_IN_COMPANY", 10)
    said = cli("predict", SEGMENTER, "input=cells/images", "output=out", fails=True)
    assert said.err.count("needs more memory") == 4 and alive == [0] * 4


@pytest.mark.slow
def test_the_gpu_check_can_be_rehearsed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr(sys, "argv", ["", "--rehearse", "--output", str(tmp_path / "check.md")])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(f"{ROOT}/scripts/gpu_check.py", run_name="__main__")
    text = (tmp_path / "check.md").read_text("utf-8")
    assert not stop.value.code and "All passed" in text and "compiled ms" in text, text


def test_the_gpu_check_notices_a_wrong_gradient(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from gpu_checks import agreement

    checks = dict(agreement.operators("cpu"))
    monkeypatch.setattr(
        "morphoscale.ops.cpu.place_backward", lambda grad, winner, *_: 0 * winner.to(grad)
    )
    with pytest.raises(AssertionError, match="the error is"):
        checks["max_unpool, 2-D"]()
