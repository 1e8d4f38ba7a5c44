"""A user's classes and config files, outside the package."""

import csv
import multiprocessing
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from fixtures import ROOT, result_of, run_folders

import morphoscale
from morphoscale.errors import InputError
from morphoscale.runs.checkpoints import load_trained, read_checkpoint

PAGE = (ROOT / "docs/own-code.md").read_text("utf-8")
FILES = dict(re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
OWN = ("--config-dir", "conf", "budget=smoke", "recipe.steps=2")
MORE_CODE = """
from os import system
from pathlib import Path
from morphoscale import models

Path("imported").touch()

class Scaled(BoxLifting):
    def __init__(self, gain=1.0, **settings):
        super().__init__(**settings)
        self.gain = gain

def network(in_channels, num_classes, front) -> models.ScaleSegmenter:
    return models.ScaleSegmenter(in_channels, num_classes, front, width=4)

def remove(name):
    Path(name).unlink()

def draw(rows):
    from matplotlib.figure import Figure
    return Figure()
"""


def write_page():
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def own(cli, lab):
    write_page()
    lab(
        FILES["lab.py"] + MORE_CODE,
        lifting__scaled="_target_: lab.Scaled\nlevels: 2",
        model__mine="# @package _global_\ndefaults: [/lifting: box, _self_]\n"
        "model:\n  _target_: lab.network\n  front: ${lifting}",
    )
    return lab


def install_wheel(folder):
    source = folder / "source"
    packaged = {"src", "configs", "pyproject.toml", "README.md", "LICENSE"}
    shutil.copytree(
        ROOT,
        source,
        ignore=lambda at, names: set(names) - packaged if Path(at) == ROOT else ["__pycache__"],
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    build = [*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source]
    subprocess.run(build, check=True)
    site = folder / "site"
    install = [*pip, "install", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([*install, *folder.glob("*.whl")], check=True)
    shutil.rmtree(source)
    return site


def test_the_manuals_page_with_the_wheel_outside_the_checkout(tmp_path, monkeypatch):
    site = install_wheel(tmp_path)
    shipped = {path.relative_to(site / "morphoscale") for path in site.glob("morphoscale/**/*.*")}
    for base, folder in [(ROOT, "configs"), (ROOT / "src/morphoscale", ".")]:
        ours = (path for path in (base / folder).rglob("*") if path.suffix in (".py", ".yaml"))
        assert {path.relative_to(base) for path in ours} <= shipped

    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_page()
    environment = {"PYTHONPATH": site, "OMP_NUM_THREADS": "1", "HOME": tmp_path}
    environment["MORPHOSCALE_NO_KERNELS"] = "1"  # this copy would compile them all again
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        script, *words = shlex.split(line)
        subprocess.run([site / "bin" / script, *words, "budget=smoke"], env=environment, check=True)
    assert [result_of(folder)["commit"] for folder in run_folders()] == [None] * 4
    table = Path("outputs/reports/boxes/table.tex").read_text("utf-8")
    assert re.findall(r"(?m)^ (\w+) +& 0\.\d+ \$\\pm\$", table) == ["box", "gaussian"]
    with Path("outputs/reports/boxes/claims.csv").open(encoding="utf-8") as file:
        [claim] = csv.DictReader(file)
    assert claim["comparison"].startswith("box − ") and claim["seeds"] == "2"

    code = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1]
    code += "assert labels.shape == (80, 80) and 'site' in morphoscale.__file__.split('/')"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.slow
def test_launchers_agree(own, cli):
    outcomes = []
    for launcher in ("basic", "joblib", "submitit_local"):
        words = [f"launcher={launcher}", f"paths.outputs={launcher} é", "threads=1", "workers=1"]
        cli("train", *OWN, "data=squares", "lifting=box", "seed=0,1", *words)
        assert not multiprocessing.active_children()
        folders = run_folders(f"{launcher} é")
        outcomes.append(
            [(result_of(f)["metrics"], (f / "curves.csv").read_text()) for f in folders]
        )
    assert len(outcomes[0]) == 2 and outcomes[0] == outcomes[1] == outcomes[2]


def test_a_checkpoint_builds_only_what_a_trusted_package_defines(own, cli):
    words = ["data.test_size=1", "data.test_side=48", "model=mine", "lifting=scaled"]
    run = morphoscale.train(*OWN, *words)
    assert "-mine-scaled-" in run.folder.name
    del sys.modules["lab"]
    Path("imported").unlink()
    error = cli("evaluate", f"run={run.folder}", fails=True).err
    assert "add trust=lab" in error.splitlines()[-1]
    assert (
        "add 'trust=[la,lab]'" in cli("evaluate", f"run={run.folder}", "trust=la", fails=True).err
    )
    assert not Path("imported").exists()
    [evaluated] = morphoscale.evaluate(f"run={run.folder}", "trust=lab").values()
    assert evaluated["metrics"] == run.metrics

    checkpoint = read_checkpoint(run.checkpoint)
    for target, message in [
        ("lab.system", "not defined in a trusted package"),
        ("lab.Path", "not defined in a trusted package"),
        ("lab.torch.load", "not defined in a trusted package"),
        ("lab.remove", "no class"),
        ("os.system", "not part of morphoscale$"),
    ]:
        checkpoint["morphoscale"]["config"]["model"]["front"] = {"_target_": target}
        torch.save(checkpoint, "changed.ckpt")
        with pytest.raises(InputError, match=message):
            load_trained("changed.ckpt", trust=["lab"])


def test_a_runs_own_data_set_needs_trust_too(own, cli):
    run = morphoscale.train(*OWN, "data=squares", "model=cnn")
    load_trained(run.folder)
    assert "add trust=lab" in cli("evaluate", f"run={run.folder}", fails=True).err


def test_a_stored_run_keeps_the_default_that_it_was_trained_with(own):
    words = [*OWN, "data=squares", "lifting=scaled"]
    first = morphoscale.train(*words)
    own(Path("lab.py").read_text().replace("gain=1.0", "gain=2.0"))
    second = morphoscale.train(*words)
    liftings = [load_trained(r.folder, "lab").predictor.network.lifting for r in (first, second)]
    assert [lifting.gain for lifting in liftings] == [1, 2]


def test_a_page_of_own_experiments_with_figures(own, cli):
    own(
        Path("lab.py").read_text(),
        experiment__gains="""# @package _global_
defaults: [override /data: squares, override /lifting: scaled]
hydra: {sweeper: {params: {+lifting.gain: "1,2"}}}
study:
  page: lab
  source: Our report
  metrics: {iou: mIoU}
  published: [{where: {lifting.gain: 2, data.holdout: false}, values: {iou: 0.123}}]
  figures: {own: lab.draw}
  claims: [{text: More, each: {metric: iou}, higher: {lifting.gain: 2}, lower: {lifting.gain: 1}}]
""",
    )
    cli("reproduce", *OWN, "experiment=lab")
    page = Path("outputs/reports/lab/index.md").read_text("utf-8")
    assert "0.123" in page and "../gains/own.png" in page and "missing" not in page.lower()
    assert "recipe.steps 2 for 20000" in page


def test_our_figures_draw_a_users_run(own, cli):
    words = ["experiment=morphpool-figures", "data=nyuv2_half", "pooling=morph_general"]
    own("from morphoscale import models\nclass Mine(models.DownUp): ...")
    cli("reproduce", *OWN, *words, "model._target_=lab.Mine", "model.stages=1", "data.test_size=1")
    assert Path("outputs/reports/morphpool-figures/structuring_functions.png").exists()


@pytest.mark.parametrize(
    ("file", "text", "word", "message"),
    [
        ("lifting__gaussian", "_target_: lab.BoxLifting", "lifting=gaussian", "rename it"),
        ("data__bare", "_target_: lab.Squares", "data=bare", "names no model"),
        ("variant__bare", "model: {width: 4}", "variant=bare", "first line must be"),
        ("lifting__bad", "levels: [1", "lifting=bad", "lifting/bad.yaml: while parsing"),
        ("lifting__bad", "_target_: lab.Nothing", "lifting=bad", "lab.Nothing cannot be imported"),
        (
            "experiment__bad",
            "study: {claim: []}",
            "experiment=bad",
            "study.claim of bad is unknown",
        ),
        ("experiment__bad", "study: {metrics: [iou]}", "experiment=bad", "must be a mapping"),
        ("experiment__bad", "study: {claims: [{text: a}]}", "experiment=bad", "'higher'"),
    ],
)
def test_mistakes_in_own_files_get_one_line(own, cli, file, text, word, message):
    own(FILES["lab.py"], **{file: f"# @package _global_\n{text}" if "study" in text else text})
    error = cli("report", *OWN, word, fails=True).err
    assert message in error and "\n" not in error.strip()
