"""A report in wandb: its runs, its tables and figures, and a saved view that shows them."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphoscale.files import write_text
from morphoscale.fingerprints import digest
from morphoscale.report.results import Row
from morphoscale.report.study import Study
from morphoscale.report.tables import Table
from morphoscale.runs.tracking import (
    delivery_of,
    is_on_server,
    load_wandb,
    send_finished,
    wandb_failures,
    wandb_mode,
    wandb_session,
)

if TYPE_CHECKING:
    from wandb_workspaces.workspaces import Workspace


def upload(
    config: dict[str, Any],
    folder: Path,
    study: Study,
    rows: Sequence[Row],
    tables: dict[str, Table],
    pictures: Sequence[Path],
) -> str:
    """Returns where to look. A report that the project has already is not sent again."""
    logger, ids = config["logger"], _send_runs(rows)
    if wandb_mode(logger) != "online":
        _send_report(config, folder.name, tables, pictures)
        stored = shlex.quote(str(Path(config["paths"]["outputs"]).expanduser() / "wandb"))
        return f"wandb is offline. Send the runs with: wandb sync {stored}/offline-run-*"
    shown = repr((logger["entity"], logger["project"], study.title, study.metrics, ids, tables))
    content = digest([shown.encode(), *(path.read_bytes() for path in pictures)])
    file = folder / "dashboard.json"
    saved = json.loads(file.read_bytes()) if file.exists() else {}
    if saved.get("content") != content or not is_on_server(logger, saved["report"]):
        entity, report = _send_report(config, folder.name, tables, pictures)
        view = dashboard(entity, logger["project"], study, [report, *ids], list(tables), pictures)
        with wandb_failures():
            saved = {"url": view.save().url, "report": report, "content": content}
        write_text(file, json.dumps(saved))
    return f"Dashboard: {saved['url']}"


def _send_runs(rows: Sequence[Row]) -> list[str]:
    """The ids in wandb of the finished runs, and of those that it is following in training."""
    ids = []
    for row in rows:
        for seed, run in row.runs.items():
            if seed in row.results:
                ids.append(send_finished(run))
            elif not run.result_file.exists() and (delivery := delivery_of(run)):
                ids.append(delivery.id)
    return ids


def _send_report(
    config: dict[str, Any], name: str, tables: dict[str, Table], pictures: Sequence[Path]
) -> tuple[str, str]:
    """As a wandb run of its own; returns its entity and id."""
    wandb, label = load_wandb(), f"report-{name}-{config['budget']}"
    with wandb_session(
        config, name=label, group=name, job_type="report", config={"family": label}
    ) as session:
        for key, (header, *lines) in tables.items():
            cells = [list(map(str, line)) for line in lines]
            session.log({f"report/{key}": wandb.Table(header, cells)})
        session.log({f"report/{path.stem}": wandb.Image(str(path)) for path in pictures})
        return session.entity, session.id


def dashboard(
    entity: str,
    project: str,
    study: Study,
    ids: list[str],
    tables: list[str],
    pictures: Sequence[Path],
) -> "Workspace":
    """A workspace of the wandb runs with these ids, with the seeds of each variant grouped."""
    import wandb_workspaces.reports.v2 as panel
    import wandb_workspaces.workspaces as workspace

    every_run: dict[str, Any] = {"max_runs_to_show": len(ids), "groupby_rangefunc": "stddev"}
    scores = [f"val/{name}" for name in ("iou", "accuracy", "ap50", "dice")]
    curves = ["train/loss", *scores, "lifting/c", "lifting/radius_px"]
    sections: dict[str, list[Any]] = {
        "Report": [
            *(panel.WeavePanelSummaryTable(table_name=f"report/{name}") for name in tables),
            *(panel.MediaBrowser(media_keys=[f"report/{path.stem}"]) for path in pictures),
        ],
        "Test metrics": [
            panel.BarPlot(title=heading, metrics=[metric], max_bars_to_show=len(ids), **every_run)
            for metric, heading in study.metrics.items()
            if "*" not in metric
        ],
        "Training": [panel.LinePlot(x="Step", y=[name], **every_run) for name in curves],
        "Predictions": [panel.MediaBrowser(media_keys=["predictions"])],
    }
    return workspace.Workspace(
        entity=entity,
        project=project,
        name=study.title,
        sections=[
            workspace.Section(name, panels, is_open=True) for name, panels in sections.items()
        ],
        settings=workspace.WorkspaceSettings(max_runs=len(ids)),
        runset_settings=workspace.RunsetSettings(
            filters=workspace.And(workspace.Metric("ID").isin(ids)),
            groupby=[workspace.Config("variant"), workspace.Config("family")],
        ),
    )
