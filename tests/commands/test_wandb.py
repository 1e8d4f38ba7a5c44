"""wandb's real client, offline or talking to a stand-in for its server."""

import csv
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fixtures import result_of, run_folders
from wandb_server import WandbServer

from morphoscale.report.dashboards import dashboard
from morphoscale.report.study import Study

SMOKE = ("budget=smoke", "data.test_size=1", "data.validation_size=1")
SMALL = (*SMOKE, "model=cnn", "recipe.steps=10", "recipe.batch_size=2")
ONLINE, OFFLINE = (("logger=wandb", f"logger.mode={mode}") for mode in ("online", "offline"))
pytestmark = pytest.mark.usefixtures("small_scenes")


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = WandbServer()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_BASE_URL", server.address)
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for folder in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{folder}_DIR", str(tmp_path / "home"))
    import wandb

    wandb.teardown()  # it reads the environment once
    yield server
    wandb.teardown()
    server.shutdown()


def sync():
    folders = Path("outputs/wandb").glob("offline-run-*")
    subprocess.run([sys.executable, "-m", "wandb", "sync", *folders], check=True, timeout=100)


def assert_holds_the_run(sent, folder):
    """Each step once, under its own number, and then the result."""
    with (folder / "curves.csv").open() as file:
        losses = [(int(row["step"]), float(row["train/loss"])) for row in csv.DictReader(file)]
    *curve, last = sent["history"]
    assert [(row["_step"], row["train/loss"]) for row in curve] == losses
    assert last["iou/0.25-4"] == result_of(folder)["metrics"]["iou/0.25-4"]


def messages(error):
    """Without the progress bars."""
    return [line for line in error.splitlines() if line and not line.startswith("Training")]


def test_wandb_is_not_even_imported_unless_asked_for(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    cli("train", *SMALL)
    cli("train", *SMALL)
    cli("report", *SMALL)
    with pytest.raises((ImportError, AssertionError), match="import of wandb halted"):
        cli("train", *SMALL, *OFFLINE)


def test_a_resumed_offline_run_syncs_each_step_once(cli, server, interrupted):
    error = interrupted(4, *SMALL, *OFFLINE).err
    assert messages(error) == ["Interrupted. Run the same command again to continue."]
    interrupted(6, *SMALL)
    cli("train", *SMALL, *OFFLINE)
    assert not server.runs
    sync()
    [sent] = server.runs.values()
    assert_holds_the_run(sent, *run_folders())


def test_a_killed_job_would_leave_no_open_file_to_stop_the_sync(cli, server, monkeypatch):
    folders = []
    monkeypatch.setattr(
        "morphoscale.training.callbacks.Progress.on_test_start",
        lambda *_: folders.extend(Path("outputs").glob("wandb/*")) or sys.exit(1),
    )
    cli("train", *SMALL, *OFFLINE, fails=True)
    assert not folders and list(Path("outputs").glob("wandb/offline-run-*"))


def test_an_offline_run_of_the_first_release_is_not_appended_to(cli, server, interrupted):
    """That release did not note how many steps it had written."""
    interrupted(4, *SMALL)
    [folder] = Path("outputs/runs").glob("shapes-*")
    old = {"None/morphoscale/offline": {"id": "abc123", "complete": False}}
    (folder / "wandb.json").write_text(json.dumps(old))
    cli("train", *SMALL, *OFFLINE)
    [offline] = Path("outputs/wandb").glob("offline-run-*")
    assert "abc123" not in offline.name


def test_a_resumed_online_run_continues(cli, server, interrupted):
    interrupted(4, *SMALL, *ONLINE)
    [sent] = server.runs.values()
    assert len(sent["history"]) == 4 and sent["exitcode"] == 1
    cli("train", *SMALL, *ONLINE)
    cli("train", *SMALL, *ONLINE)
    assert list(server.runs.values()) == [sent] and sent["exitcode"] == 0
    assert_holds_the_run(sent, *run_folders())


def test_a_run_deleted_on_the_server_gets_a_new_id(cli, server, interrupted):
    interrupted(4, *SMALL, *ONLINE)
    for _ in ("while unfinished", "when finished"):
        server.delete(*server.runs)
        cli("train", *SMALL, *ONLINE)
        [sent] = server.runs.values()
        assert_holds_the_run(sent, *run_folders())


def test_divergence_is_one_line(cli, server):
    error = cli("train", *SMALL, *OFFLINE, "recipe.optimizer.lr=1e38", fails=True).err
    [line] = messages(error)
    assert "training diverged" in line


def test_a_refusal_is_one_line_and_no_deletion(cli, server):
    cli("train", *SMALL, *ONLINE)
    for operation in ("Run", "UpsertView2"):
        server.refused = {operation}
        lines = messages(cli("report", *SMALL, *ONLINE, fails=True).err)
        assert len(lines) == 1 and "permission denied" in lines[0], lines
    assert len(server.named("cnn")) == 1


def shown_by(view):
    [runset] = view["section"]["runSets"]
    [condition] = runset["filters"]["filters"]
    assert condition["key"] == {"section": "run", "name": "name"} and condition["op"] == "IN"
    return set(condition["value"])


def test_one_run_for_each_job_and_a_dashboard_of_exactly_the_grid(cli, server):
    grid = [*SMOKE, "recipe.steps=2", "experiment=table1", "variant=dilation"]
    cli("train", *grid, "seed=0,1", *ONLINE)
    for folder in run_folders():
        result = result_of(folder)
        [sent] = server.named(f"dilation-seed{result['config']['seed']}").values()
        assert_holds_the_run(sent, folder)
        assert sent["groupName"] == "table1"
        assert json.loads(sent["config"])["model"]["value"] == result["config"]["model"]
        assert {"val/iou", "lifting/c", "lifting/radius_px"} <= sent["history"][-2].keys()
        assert any(key.startswith("iou_by_scale") for key in sent["history"][-1])
        assert any("mask" in file for file in sent["files"])

    cli("train", *grid, "seed=2")
    assert len(server.runs) == 2
    cli("report", *grid, "seed=0,1", *ONLINE)
    [earlier] = server.named("report-table1-smoke")
    assert "report/table" in server.runs[earlier]["history"][0]
    assert shown_by(server.views[0]) == server.runs.keys()

    links = [cli("report", *grid, "seed=1,2", *ONLINE).out for _ in range(2)]
    assert links[0] == links[1] and "Dashboard: http" in links[0]
    assert len(server.runs) == 5 and len(server.views) == 2
    others = {earlier, *server.named("dilation-seed0")}
    assert shown_by(server.views[1]) == server.runs.keys() - others


def test_an_offline_report_says_how_to_send_it(cli, server):
    assert "wandb sync outputs/wandb/offline-run-*" in cli("report", *SMALL, *OFFLINE).out
    assert not server.runs


def test_no_panel_of_a_dashboard_leaves_runs_out():
    study = Study("Title", {"iou/1": "IoU", "accuracy/*": "Mean"})
    ids = [f"run{number}" for number in range(15)]
    view = dashboard("team", "morphoscale", study, ids, ["table"], [Path("figure1.png")])
    section = view._to_model().spec.model_dump(by_alias=True, exclude_none=True)["section"]
    assert section["settings"]["maxRuns"] == 15
    report, [bars], lines, _ = (
        [panel["config"] for panel in part["panels"]]
        for part in section["panelBankConfig"]["sections"]
        if part["panels"]
    )
    assert "report/table" in str(report) and "report/figure1" in str(report)
    assert "iou/1" in str(bars["metrics"]) and bars["barLimit"] == 15
    assert {panel["limit"] for panel in [bars, *lines]} == {15}
