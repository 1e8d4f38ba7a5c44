"""A report in wandb: its runs, its tables and figures, and a saved view that shows them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphoscale.files import write_text
from morphoscale.report.results import Row
from morphoscale.report.study import Study
from morphoscale.report.tables import Table
from morphoscale.runs.tracking import load_wandb, mirror_finished, wandb_run


def upload(
    config: dict[str, Any],
    folder: Path,
    study: Study,
    rows: Sequence[Row],
    tables: dict[str, Table],
    pictures: Sequence[Path],
) -> str:
    """Returns where to look."""
    wandb, report_id = load_wandb(), f"report-{folder.name}-{config['budget']}"
    runs = [row.runs[seed] for row in rows for seed in row.results]
    for run in runs:
        mirror_finished(run)
    settings = {"name": report_id, "group": folder.name, "job_type": "report"}
    with wandb_run(
        config, config={"run_id": report_id, "family": report_id}, **settings
    ) as session:
        for name, (header, *lines) in tables.items():
            session.log(
                {f"report/{name}": wandb.Table(header, [list(map(str, line)) for line in lines])}
            )
        session.log({f"report/{path.stem}": wandb.Image(str(path)) for path in pictures})
        is_online, entity = not (session.offline or session.disabled), session.entity
    if not is_online:
        stored = shlex.quote(str(Path(config["paths"]["outputs"]).expanduser() / "wandb"))
        return f"wandb is offline. Send the runs with: wandb sync {stored}/offline-run-*"
    ids = [report_id, *(run.id for row in rows for run in row.runs.values())]
    view = dashboard(entity, config["logger"]["project"], study, ids, list(tables), pictures)
    saved = folder / "dashboard.txt"
    key = " ".join([entity, view.project, *ids])
    if not (saved.exists() and saved.read_text("utf-8").partition("\n")[2] == key):
        write_text(saved, f"{view.save().url}\n{key}")
    return "Dashboard: " + saved.read_text("utf-8").partition("\n")[0]


def dashboard(
    entity: str,
    project: str,
    study: Study,
    ids: list[str],
    tables: list[str],
    pictures: Sequence[Path],
) -> Any:
    """A workspace of exactly this grid's runs, with the seeds of each variant grouped."""
    import wandb_workspaces.reports.v2 as panel
    import wandb_workspaces.workspaces as workspace

    curves = ["train/loss", "val/iou", "val/accuracy", "lifting/c", "lifting/radius_px"]
    sections: dict[str, list[Any]] = {
        "Report": [
            *(panel.WeavePanelSummaryTable(table_name=f"report/{name}") for name in tables),
            *(panel.MediaBrowser(media_keys=[f"report/{path.stem}"]) for path in pictures),
        ],
        "Test metrics": [
            panel.BarPlot(title=heading, metrics=[metric], groupby_rangefunc="stddev")
            for metric, heading in study.metrics.items()
            if "*" not in metric
        ],
        "Training": [
            panel.LinePlot(x="Step", y=[name], groupby_rangefunc="stddev") for name in curves
        ],
        "Predictions": [panel.MediaBrowser(media_keys=["predictions"])],
    }
    return workspace.Workspace(
        entity=entity,
        project=project,
        name=study.title,
        sections=[
            workspace.Section(name, panels, is_open=True) for name, panels in sections.items()
        ],
        runset_settings=workspace.RunsetSettings(
            filters=workspace.And(workspace.Config("run_id").isin(ids)),
            groupby=[workspace.Config("variant"), workspace.Config("family")],
        ),
    )
