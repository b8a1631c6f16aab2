"""Publish the export as the next numbered version in the serving folder, if it passes the gate."""

from dataclasses import replace
from pathlib import Path

from convpipe.components.data.examples import Index
from convpipe.components.export.evidence import Evidence
from convpipe.components.export.formats import FORMATS
from convpipe.components.figures.blocks import Block, table
from convpipe.components.inference.manifest import SAVED_MODEL, Manifest, versions
from convpipe.components.registry.folder import Event, ServingFolder
from convpipe.components.registry.gate.comparisons import Verdict, judge
from convpipe.components.registry.gate.contenders import contender
from convpipe.components.registry.gate.drift import describe_drift
from convpipe.components.registry.gate.figures import describe_comparison, one_line
from convpipe.components.registry.gate.floors import broken_floors, measured_floors
from convpipe.components.registry.settings import PushSettings
from convpipe.components.report.findings import print_findings
from convpipe.components.stages.job import Job, Summary
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress

REASONS_SHOWN = 4
OVERRIDE = "If this is as you intend, run once with --set push.override=REASON; nothing is trained again."
UNSEEN = "An override is for a model whose refusal you have read, and this one is new. To push it, run the same again."
ELSEWHERE = "Set another `name` or `push.to`; nothing is trained again."


def run(job: Job, push: PushSettings) -> Summary:
    manifest, folder = Manifest.load(job.inputs["export"] / SAVED_MODEL), ServingFolder(Path(str(push.to)))
    rows = [[str(figure), least, value] for figure, least, value in measured_floors(manifest, push.min)]
    floors = table("Floors", ["figure", "at least", "this model"], rows, folded=len(rows) > 30)
    if reasons := broken_floors(manifest, push.min, push.max):
        return Summary([floors], refusal=_refusal(reasons))
    with folder.locked():
        summary = _push(job, manifest, folder, push.override)
        return replace(summary, blocks=[*summary.blocks, floors, _history(folder)])


def _push(job: Job, manifest: Manifest, folder: ServingFolder, override: str | None) -> Summary:
    number, exports = folder.newest(), folder.exports()
    served = Manifest.load(exports[number]) if number in exports else None
    if served and _is_in_service(job.inputs["export"] / SAVED_MODEL, manifest, exports[number], served):
        return Summary(result={"pushed": str(exports[number])})
    if served and served.spec.job != manifest.spec.job:
        reason = f"{exports[number]} serves a model for another job ({served.spec.job})."
        return Summary(refusal=_refusal([reason], ELSEWHERE))

    summary, verdict = Summary(), Verdict([], _plain_objections(manifest, served, folder), [number + 1])
    if exports and not verdict.objections:
        summary, verdict = _compare(job, manifest, folder)
    if verdict.objections and not (override and folder.has_refused(manifest.model_id)):
        folder.note_refusal(manifest.model_id)
        return replace(summary, refusal=_refusal(verdict.objections, UNSEEN if override else OVERRIDE))
    event = Event(number + 1, manifest.model_id, verdict.best, job.output.name)
    if verdict.objections:  # the user says that the old figures no longer count
        event = replace(event, best=[event.version], override=override, overridden=verdict.objections)
    pushed = folder.publish(job.inputs["export"] / SAVED_MODEL, event)
    action = f"it replaces version {number}" if number else "nothing is served yet"
    return replace(
        summary, result={"pushed": str(pushed)}, action=f"{action}, by override" if event.override else action
    )


def _is_in_service(export: Path, manifest: Manifest, version: Path, served: Manifest) -> bool:
    """The version has the same weights and predicts alike, in every format of the export. Its code may be older."""
    has_formats = all((version / name).exists() for name in FORMATS if (export / name).exists())
    meanings = [(one.task, one.classes, one.input_size, one.preprocess) for one in (manifest.spec, served.spec)]
    return has_formats and manifest.model_id == served.model_id and meanings[0] == meanings[1]


def _plain_objections(manifest: Manifest, served: Manifest | None, folder: ServingFolder) -> list[str]:
    """The objections that can be found without predicting on any image."""
    newest = versions(folder.path).get(folder.newest(), folder.path)
    if rollback := folder.rejected().get(manifest.model_id):
        return [f"this model was taken out of service by the rollback that made version {rollback}."]
    if served and served.spec.classes and not set(served.spec.classes) & set(manifest.spec.classes):
        return [f"{newest} serves a model for another job ({', '.join(served.spec.classes[:3])}). {ELSEWHERE}"]
    if not served and (newest / "saved_model.pb").exists():
        return [f"{newest} holds a model that convpipe did not make, so it cannot be compared. {ELSEWHERE}"]
    return []


def _compare(job: Job, manifest: Manifest, folder: ServingFolder) -> tuple[Summary, Verdict]:
    task, exports, best = task_named(manifest.spec.task), folder.exports(), folder.best()
    newest = max(exports)
    progress.say(f"{'gate':<9} comparing with version {', '.join(map(str, sorted({newest, *best})))}", "cyan")
    rivals = {number: contender(number, exports[number], job.packs) for number in {newest, *best}}
    candidate = contender(folder.newest() + 1, job.inputs["export"] / SAVED_MODEL, job.packs)
    verdict = judge(task, candidate, rivals[newest], [rivals[number] for number in best], max(1, len(folder.history())))
    held = [comparison for comparison in verdict.comparisons if comparison.differences]
    for comparison in held:
        progress.note(one_line(comparison))
    examples = Index.load(job.inputs["validate"]).examples
    drift, findings = describe_drift(task, examples, rivals[newest], Evidence.load(exports[newest]), job.packs)
    print_findings(findings)
    return Summary([*map(describe_comparison, held), *drift], findings=findings), verdict


def _refusal(reasons: list[str], remedy: str = "") -> str:
    more = [f"And {len(reasons) - REASONS_SHOWN:,} more, in the report."] if len(reasons) > REASONS_SHOWN else []
    return "\n".join([*(f"Not pushed: {reason}" for reason in reasons[:REASONS_SHOWN]), *more, remedy]).strip()


def _history(folder: ServingFolder) -> Block:
    def remark(event: Event) -> str:
        if event.override:
            return f"override: {event.override}. The gate had said: {event.overridden[0]}"
        return f"rollback to version {event.restores}" if event.restores else ""

    rows = [[event.version, event.time, event.run, remark(event)] for event in folder.history()[::-1][:10]]
    return table("Latest versions", ["version", "time", "run", ""], rows)
