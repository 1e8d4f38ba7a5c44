import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fixtures import ROOT, run_folders, write_cells
from PIL import Image

from morphoscale.commands.shell import quote_paths
from morphoscale.runs.grid import compose_grid

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLISH = [sys.executable, ROOT / "scripts/publish.py"]
REPORT = re.compile(r"<!-- report: .*?<!-- end -->", re.DOTALL)
# These need a cluster, several devices or a server; tests/commands tries them on stand-ins.
ELSEWHERE = ("launcher=joblib", "launcher=slurm", "trainer.devices=4")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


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
    assert compose_grid(quote_paths(overrides), name)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_examples_run(page, cli):
    """In order, and at the smallest budget."""
    for name in ("cells", "other_cells", "my_images"):
        write_cells(Path(name), 10)
    shutil.copytree("cells/images", "new_images")
    for line in "".join(blocks(page, "sh")).splitlines():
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
            cli(name, *overrides)
    image = np.asarray(Image.open("new_images/0.png"))
    exec("\n".join(blocks(page, "python")), {"image": image, "run": min(run_folders(), default="")})


@pytest.mark.parametrize("name", ["README.md", "docs/library.md", "docs/architecture.md"])
def test_python_examples_are_found(name):
    assert blocks(ROOT / name, "python")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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


def test_reports_agree_with_the_stored_results():
    subprocess.run([*PUBLISH, "--check"], check=True)


def test_scores_in_the_text_come_from_the_reports():
    """A score that is quoted has the four decimals of its table."""
    text = "".join(page.read_text("utf-8") for page in PAGES)
    quoted = set(re.findall(r"\b\d\.\d{4}\b", re.sub(r"`[^`\n]+`", "", REPORT.sub("", text))))
    assert quoted and quoted <= set(re.findall(r"\d\.\d{4}", "".join(REPORT.findall(text))))


def test_a_changed_result_is_noticed_and_a_new_one_is_stored(tmp_path):
    shutil.copytree(ROOT / "docs/pictures", tmp_path / "pictures")
    for copy in ("results", "new_runs"):
        shutil.copytree(ROOT / "docs/results", tmp_path / copy)
    page = tmp_path / "page.md"
    page.write_text("<!-- report: experiment=figure2 variant=cnn -->\n<!-- end -->")
    for file in tmp_path.glob("*/mnist_large_scale-cnn-*/result.json"):
        result = json.loads(file.read_text())
        result["metrics"]["accuracy/2.000"] = 0.4321 if "new_runs" in file.parts else 0.1234
        file.write_text(json.dumps(result))
    faults = subprocess.run([*PUBLISH, "--check", tmp_path], capture_output=True, text=True).stderr
    assert "page.md disagrees" in faults and "figure2.png disagrees" in faults
    assert "is in no report" in faults and "0.1234" not in page.read_text()
    subprocess.run([*PUBLISH, "--store", tmp_path / "new_runs", tmp_path], capture_output=True)
    assert "0.4321" in page.read_text("utf-8")
    picture = Path("pictures/figure2.png")
    assert (tmp_path / picture).read_bytes() != (ROOT / "docs" / picture).read_bytes()
