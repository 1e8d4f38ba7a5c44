"""Putting a report together in `<paths.outputs>/reports/<name>`."""

import re
from collections.abc import Sequence
from pathlib import Path

from morphoscale.errors import InputError
from morphoscale.files import write_csv, write_text
from morphoscale.report import tables
from morphoscale.report.claims import Verdict, judge
from morphoscale.report.figure_files import remove_figure, save_figure
from morphoscale.report.notes import notes
from morphoscale.report.results import Row, gather
from morphoscale.report.study import PAPERS, Study, load_study
from morphoscale.runs.grid import Cell
from morphoscale.runs.targets import locate


def write_report(cells: Sequence[Cell]) -> tuple[Path, str]:
    """Returns the report's folder, and its text."""
    config, experiment = cells[0].config, cells[0].choices.get("experiment")
    name = str(config["report"]["name"] or experiment or "sweep")
    study, rows = load_study(experiment, cells[0].line.config_dir), gather(cells)
    _check_file_name("report.name", name)
    folder = Path(config["paths"]["outputs"]).expanduser() / "reports" / name
    study.metrics = _metrics(config["report"]["metrics"], study, rows)

    shown: dict[str, tables.Table] = {}
    if study.metrics or not study.figures:
        shown["table"] = tables.results_table(study, rows)
        write_text(folder / "table.md", tables.as_markdown(shown["table"]) + "\n")
        write_text(folder / "table.tex", tables.as_latex(shown["table"]) + "\n")
        write_csv(folder / "table.csv", tables.numbers_table(study, rows))
    if verdicts := [verdict for claim in study.claims for verdict in judge(claim, rows)]:
        shown["claims"] = tables.claims_table(verdicts)
        write_csv(folder / "claims.csv", [Verdict._fields, *verdicts])
    parts = [f"# {tables.escape_markdown(study.title)}", *map(tables.as_markdown, shown.values())]

    pictures = []
    for figure_name, draw in study.figures.items():
        _check_file_name("figure", figure_name)
        if figure := locate(draw)(rows):
            pictures.append(save_figure(figure, folder / figure_name))
            parts.append(f"![{figure_name}]({figure_name}.png)")
        else:
            remove_figure(folder / figure_name)
            parts.append(f"Missing: {figure_name}, until its runs have finished.")
    if study.trains:
        lines = notes(study, rows, cells[0].line.flags)
        parts.append("\n".join(f"- {tables.escape_markdown(line)}" for line in lines))
    text = "\n\n".join(parts) + "\n"
    write_text(folder / "report.md", text)
    if config["logger"]["name"] == "wandb":
        from morphoscale.report.dashboards import upload

        where = upload(config, folder, study, rows if study.trains else [], shown, pictures)
        text += f"\n{where}\n"
    return folder, text


def _check_file_name(setting: str, name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{setting}={name} must be a plain name of letters, digits, - and _")


def _metrics(chosen: str | list[str] | None, study: Study, rows: Sequence[Row]) -> dict[str, str]:
    """With their headings: those asked for, or the study's, or else the main ones measured."""
    measured = tables.main_metrics(rows)
    if not chosen:
        return study.metrics if study.metrics or study.figures else dict(zip(measured, measured))
    names = [chosen] if isinstance(chosen, str) else chosen
    for name in names:
        if measured and not any(row.values(name) for row in rows):
            raise InputError(f"no run measured {name}; the main metrics are {', '.join(measured)}")
    return {name: study.metrics.get(name, name) for name in names}


def write_index(reports: Path, page: str, names: Sequence[str], skipped: dict[str, str]) -> Path:
    """The named reports on one page, `<reports>/<page>/index.md`. The papers' is one level up."""
    _check_file_name("page", page)
    index = reports / ("" if page == PAPERS else page) / "index.md"
    parts = ["# Reproduction"]
    for name in names:
        text = (reports / name / "report.md").read_text("utf-8")
        link = name if page == PAPERS else f"../{name}"
        parts.append("#" + re.sub(r"(?m)^(!\[[\w.-]+\]\()", rf"\g<1>{link}/", text).strip())
    if skipped:
        lines = (f"- {name}: {tables.escape_markdown(reason)}" for name, reason in skipped.items())
        parts += ["## Skipped", "\n".join(lines)]
    write_text(index, "\n\n".join(parts) + "\n")
    return index
