import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from fixtures import ROOT, run_folders, save, write_cells
from nbclient import NotebookClient
from PIL import Image
from scans import write_decathlon
from skimage import measure

from morphoscale.runs.grid import compose_grid

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OWN_CODE = ROOT / "docs/own-code.md"  # tests/commands/test_own_code.py runs it, from the wheel
OLD_MANUAL = ROOT / "tests/released/examples.md"
REPORT = re.compile(r"<!-- report: .*?<!-- end -->", re.DOTALL)
# These need a cluster, several devices or a server; tests/commands tries them on stand-ins.
ELSEWHERE = ("launcher=joblib", "launcher=slurm", "trainer.devices=4")
pytestmark = pytest.mark.usefixtures("small_scenes")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def read(page):
    return page.read_text("utf-8")


def as_command(line):
    """The console script that a line calls, and its overrides; None if it calls none."""
    words = shlex.split(line, comments=True)
    if words[0] == "make" and words[1].startswith(("train", "reproduce")):
        dry_run = ["make", "--dry-run", "--silent", "--old-file=install", *words[1:]]
        words = shlex.split(subprocess.check_output(dry_run, cwd=ROOT, text=True))
    if words[1:2] == ["train.py"]:
        return "train", words[2:]
    name = re.fullmatch(r"(?:.*/)?morphoscale-(\w+)", words[0])
    return name and (name[1], words[1:])


def check_settings(name, overrides):
    overrides = [word for word in overrides if word not in ("-m", "experiment=beyond")]
    assert compose_grid(overrides, name)


def save_numbered(path, mask):
    numbers = measure.label(mask)
    save(path, (numbers * (numbers <= 3 + int(path.stem) % 2)).astype(np.uint16))


def run_examples(text, cli):
    """In order, and at the smallest budget and on the fewest levels."""
    for name in ("cells", "other_cells", "my_images"):
        write_cells(Path(name), 10)
    write_cells(Path("nuclei"), 10, save_mask=save_numbered)
    shutil.copytree(write_decathlon(Path("scans")) / "imagesTs", "new_scans")
    shutil.copytree("cells/images", "new_images")
    for line in "".join(blocks(text, "sh")).splitlines():
        if "$RUN" in line:
            line = line.replace("$RUN", str(run_folders()[0]))
        if not (command := as_command(line)):
            assert line.startswith(("make test", "wandb sync"))
        elif set(ELSEWHERE) & set(command[1]):
            check_settings(*command)
        else:
            name, overrides = command
            if name in ("train", "report", "reproduce"):
                overrides = [word for word in overrides if not word.startswith("budget=")]
                overrides += ["budget=smoke", "recipe.steps=2"]
                overrides += ["lifting.levels=[1.5]"] if "data=folder" in overrides else []
            cli(name, *overrides)
    image = np.asarray(Image.open("new_images/0.png"))
    exec("\n".join(blocks(text, "python")), {"image": image, "run": min(run_folders(), default="")})


RUNNABLE = [page for page in PAGES if "```" in read(page) and page != OWN_CODE]
OLD_PAGES = dict(re.findall(r"(?ms)^## (\S+)\n(.*?)(?=^## |\Z)", read(OLD_MANUAL)))


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, cli):
    run_examples(read(page), cli)


@pytest.mark.parametrize("name", OLD_PAGES)
def test_the_old_manuals_examples_run(name, cli):
    """Less what today's page repeats word for word. Later examples may need the earlier ones."""
    old, today = OLD_PAGES[name], read(ROOT / name) if ROOT / name in RUNNABLE else ""
    lines, repeated = ("".join(blocks(text, "sh")).splitlines() for text in (old, today))
    code = blocks(old, "python")
    if set(code) <= set(blocks(today, "python")):
        code = []
    needs_run = "$RUN" in old and (code or not set(lines) <= set(repeated))
    lines = [line for line in lines if line not in repeated or (needs_run and "train" in line)]
    if not (lines or code):
        pytest.skip("today's manual runs the same examples")
    commands = "".join(f"{line}\n" for line in lines)
    run_examples(f"```sh\n{commands}``` ```python\n{''.join(code)}```", cli)


def test_the_notebook_ends_in_a_plot(tmp_path):
    notebook = nbformat.read(ROOT / "docs/count_objects.ipynb", 4)
    notebook.cells[1].source += '\nsettings = ["budget=smoke", "lifting.levels=[1,4]"]'
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    [result] = tmp_path.glob("outputs/runs/*/result.json")
    assert "ap50" in json.loads(result.read_text())["metrics"]
    assert "image/png" in notebook.cells[-1].outputs[-1].data


@pytest.mark.parametrize("name", ["README.md", "docs/library.md", "docs/own-code.md"])
def test_python_examples_are_found(name):
    assert blocks(read(ROOT / name), "python")


@pytest.mark.parametrize("page", [p for p in PAGES if p != OWN_CODE], ids=lambda page: page.name)
def test_commands_in_the_text_have_valid_settings(page):
    text = REPORT.sub("", page.read_text("utf-8"))
    for line in re.findall(
        r"`((?:python train|make reproduce|morphoscale-)[^`…<]*=[^`…<]*)`", text
    ):
        check_settings(*as_command(line))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def publish(monkeypatch, *arguments):
    """What it complains of."""
    monkeypatch.setattr(sys, "argv", ["publish.py", *map(str, arguments)])
    try:
        runpy.run_path(str(ROOT / "scripts/publish.py"), run_name="__main__")
    except SystemExit as stop:
        return stop.code
    return ""


def test_reports_agree_with_the_stored_results(monkeypatch):
    assert not publish(monkeypatch, "--check")


# For the words that come before a score on its line: the report, row and column that it quotes.
LONG_RUNS = "data=nyuv2_half pooling=strided,max,morph_general"
QUOTED = {
    "best_segmenter": ("experiment=best_segmenter seed=0,1,2", "pyramid", "IoU on [¼, 4]"),
    "best_classifier": ("experiment=best_classifier seed=0,1,2", "pyramid", "all scales"),
    "MorphPool": (LONG_RUNS, "morph_general", "iou"),
    "linear sampling": (LONG_RUNS, "strided", "iou"),
    "max pooling": (LONG_RUNS, "max", "iou"),
}


def cell_of(manual, overrides, row, column):
    report = manual.partition(f"<!-- report: {overrides} -->")[2].partition("<!-- end -->")[0]
    header, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in report.splitlines()
        if line.startswith("| ")
    )
    return next(cells for cells in rows if cells[0].startswith(row))[header.index(column)]


def misquoted(text, manual):
    """The scores with four decimals that are not in the cell which the words before them name."""
    wrong = []
    for line in REPORT.sub("", text).splitlines():
        prose = re.sub(r"`[^`]+`", lambda code: code[0].replace(".", ""), line)
        for before, score in re.findall(r"(.*?)\b(\d\.\d{4})\b", prose):
            named = [source for words, source in QUOTED.items() if words in before]
            if len(named) != 1 or not cell_of(manual, *named[0]).startswith(score):
                wrong.append(score)
    return wrong


def test_scores_in_the_text_come_from_their_own_cells():
    manual = "".join(map(read, PAGES))
    assert not misquoted(manual, manual)
    right, other_row, other_column = (
        cell_of(manual, LONG_RUNS, *place)
        for place in [("max", "iou"), ("strided", "iou"), ("max", "accuracy")]
    )
    assert not misquoted(f"max pooling reaches {right}", manual)
    for score in (other_row, other_column):
        assert misquoted(f"max pooling reaches {score}", manual) == [score]
    assert misquoted(f"an unnamed model reaches {right}", manual) == [right]


def test_a_changed_result_is_noticed_and_a_new_one_is_stored(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/pictures", tmp_path / "pictures")
    for copy in ("results", "new_runs"):
        shutil.copytree(ROOT / "docs/results", tmp_path / copy)
    page = tmp_path / "page.md"
    page.write_text("<!-- report: experiment=figure2 variant=cnn -->\n<!-- end -->")
    for file in tmp_path.glob("*/mnist_large_scale-cnn-*/result.json"):
        result = json.loads(file.read_text())
        result["metrics"]["accuracy/2.000"] = 0.4321 if "new_runs" in file.parts else 0.1234
        file.write_text(json.dumps(result))
    faults = publish(monkeypatch, "--check", tmp_path)
    assert "page.md disagrees" in faults and "figure2.png disagrees" in faults
    assert "is in no report" in faults and "0.1234" not in page.read_text()
    publish(monkeypatch, "--store", tmp_path / "new_runs", tmp_path)
    assert "0.4321" in page.read_text("utf-8")
    picture = Path("pictures/figure2.png")
    assert (tmp_path / picture).read_bytes() != (ROOT / "docs" / picture).read_bytes()
