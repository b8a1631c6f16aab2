"""What a run comes to: its result and its report."""

import math
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Any

from convpipe.components.data.examples import Finding, Labels
from convpipe.components.data.storage.buckets import is_url
from convpipe.components.figures.blocks import Answer, Block, table
from convpipe.components.files import write_json
from convpipe.components.inference.manifest import SAVED_MODEL
from convpipe.components.report.answers import what_to_fix
from convpipe.components.report.findings import FINDINGS_SECTION
from convpipe.components.report.page import Page, headline_figures
from convpipe.components.stages.job import Summary
from convpipe.components.tasks import task_named
from convpipe.components.version import __version__
from convpipe.pipeline.runs import Run
from convpipe.pipeline.stages import STAGES
from convpipe.pipeline.workspace import Workspace

FINDINGS = "findings.json"  # beside the report, for a schedule's hooks


@dataclass(frozen=True)
class StoredFindings:
    findings: list[dict[str, Any]]
    format_version: int = 1


@dataclass(frozen=True)
class Reported:
    """A result that a notebook shows as its report."""

    report: str

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self)

    def _repr_html_(self) -> str:
        page = escape(Path(self.report).read_text("utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 640px; border: 0"></iframe>'


@dataclass(frozen=True)
class Result(Reported):
    """What belongs to a stage that was not reached is None."""

    run: str
    task: str
    stages: list[dict[str, Any]]
    data: dict[str, Any] | None = None
    validation_metrics: dict[str, float] | None = None
    metrics: dict[str, float] | None = None
    export: str | None = None
    pushed: str | None = None


def conclude(run: Run, summaries: dict[str, Summary], workspace: Workspace) -> Result:
    values = {key: value for summary in summaries.values() for key, value in summary.result.items()}
    if "data" in values:
        values["data"]["findings"] = located([one for summary in summaries.values() for one in summary.findings], run)
    if key := run.key_of("export"):
        values["export"] = str(workspace.artifact("export", key) / SAVED_MODEL)
    run.metrics, run.validation_metrics, run.pushed = map(values.get, ("metrics", "validation_metrics", "pushed"))
    report = run.report(workspace)
    findings = values.get("data", {}).get("findings", [])
    _page(run, summaries, findings, workspace).write(report)
    write_json(run.folder(workspace) / FINDINGS, StoredFindings(findings), indent=2)
    run.save(workspace)
    stages = [{name: value for name, value in asdict(record).items() if name != "key"} for record in run.stages]
    return Result(str(report), run.id, str(run.config.task), stages, **values)


def located(findings: list[Finding], run: Run) -> list[dict[str, Any]]:
    """Artifacts hold paths from the data's folder; the user gets paths that open."""
    root = Path(run.data_root) if Path(run.data_root).is_absolute() else Path()
    url = run.config.data.path
    return [
        {
            "kind": one.kind,
            "path": f"{url.rstrip('/')}/{one.path}" if is_url(url) else str(root / one.path),
            "message": one.message,
        }
        | ({"proposed": _plain(one.proposed)} if one.proposed else {})
        for one in findings
    ]


def _plain(labels: Labels) -> Any:
    """A class, several labels, points or boxes."""
    if labels.name or labels.tags is not None:
        return labels.name or list(labels.tags or ())
    return [point.place for point in labels.points] or [{"label": box.name, "box": box.corners} for box in labels.boxes]


def _page(run: Run, summaries: dict[str, Summary], located: list[dict[str, Any]], workspace: Workspace) -> Page:
    task = task_named(str(run.config.task))
    first = [FINDINGS_SECTION, *(stage.title for stage in STAGES if stage.name in ("evaluate", "push"))]
    sections: dict[str, list[Block]] = {title: [] for title in first}
    for stage in STAGES:
        for block in summaries.get(stage.name, Summary()).blocks:
            sections.setdefault(block.section or stage.title, []).append(block)
    sections = {title: blocks for title, blocks in sections.items() if blocks} | {"Lineage": _lineage(run, workspace)}
    answers = [answer for summary in summaries.values() for answer in summary.answers]
    if "validate" in summaries:
        answers.append(what_to_fix([one for summary in summaries.values() for one in summary.findings], located))
    metrics = {name: math.nan if value is None else value for name, value in (run.metrics or {}).items()}
    figures = headline_figures(task, metrics, "test ")
    return Page(str(run.config.name), f"{task.name}, run {run.id}", sections, figures, [*answers, _pushed(run)])


def _pushed(run: Run) -> Answer:
    last = run.stages[-1]
    if run.status == "refused":
        text = str(run.message)
    elif run.pushed:
        version = f"version {Path(run.pushed).name} in {Path(run.pushed).parent}"
        text = (
            f"Yes, as {version}." if last.status == "ran" else f"It was pushed before, and is in service as {version}."
        )
    else:
        text = f"No, the run ended after {last.name}."
        text += f" `convpipe push {run.id}` sends it through the gate." if run.key_of("train") else ""
    return Answer("Was it pushed?", text, run.status == "refused", STAGES[-1].title)


def _lineage(run: Run, workspace: Workspace) -> list[Block]:
    inputs = {stage.name: ", ".join(stage.inputs) for stage in STAGES}
    stages = [[r.name, r.status, r.reason, f"{r.seconds:.1f}", r.key, inputs[r.name]] for r in run.stages]
    versions = {"convpipe": __version__, "listing of the files": run.listing}
    versions |= {name: version for one in run.made_with(workspace).values() for name, version in one.libraries.items()}
    return [
        table("Stages", ["stage", "status", "reason", "seconds", "artifact", "made from"], stages),
        table("Versions", [], versions.items()),
        table("Config", [], [[key, str(value)] for key, value in run.shown_settings().items()], folded=True),
    ]
