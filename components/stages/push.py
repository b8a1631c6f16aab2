"""Publish the export as the next numbered version in the serving folder, if it passes the gate."""

from dataclasses import replace
from pathlib import Path

from convpipe.components.data.examples import Finding, Index
from convpipe.components.errors import Damaged
from convpipe.components.export.evidence import Evidence
from convpipe.components.figures.blocks import Block, table
from convpipe.components.inference.formats import FORMATS
from convpipe.components.inference.manifest import SAVED_MODEL, Manifest, versions
from convpipe.components.registry.folder import Event, ServingFolder, require_sound
from convpipe.components.registry.gate.comparisons import Verdict, distinct, judge
from convpipe.components.registry.gate.contenders import contenders
from convpipe.components.registry.gate.drift import describe_drift
from convpipe.components.registry.gate.figures import describe_comparison, one_line
from convpipe.components.registry.gate.floors import broken_floors, describe_floors
from convpipe.components.registry.gate.held_out import lower_on_validation, mixed_classes
from convpipe.components.registry.settings import PushSettings
from convpipe.components.report.findings import describe_findings, print_findings
from convpipe.components.stages.job import Job, Summary
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress
from convpipe.components.terminal.progress import counted

REASONS_SHOWN = 4
OVERRIDE = "If this is as you intend, run once with --set push.override=REASON; nothing is trained again."
UNSEEN = "An override is for a model whose refusal you have read, and this one is new. To push it, run the same again."
ELSEWHERE = "Set another `name` or `push.to`; nothing is trained again."


def run(job: Job, push: PushSettings) -> Summary:
    manifest, folder = Manifest.load(job.inputs["export"] / SAVED_MODEL), ServingFolder(Path(str(push.to)))
    floors = describe_floors(manifest, push.min, push.max)
    if reasons := broken_floors(manifest, push.min, push.max):
        return Summary([floors], refusal=_refusal(reasons))
    with folder.locked():
        summary = _push(job, manifest, folder, push.override)
        return replace(summary, blocks=[*summary.blocks, floors, _history(folder)])


def _push(job: Job, manifest: Manifest, folder: ServingFolder, override: str | None) -> Summary:
    export, number = job.inputs["export"] / SAVED_MODEL, folder.newest()
    try:
        served = Manifest.load(folder.exports()[number]) if number in folder.exports() else None
        if served and _is_in_service(export, manifest, folder.path / str(number), served):
            return Summary(result={"pushed": str(folder.path / str(number))})
        if served and served.spec.job != manifest.spec.job:
            reason = f"{folder.path / str(number)} serves a model for another job ({served.spec.job})."
            return Summary(refusal=_refusal([reason], ELSEWHERE))
        summary, verdict = Summary(), Verdict([], _plain_objections(manifest, served, folder), [number + 1])
        if folder.exports() and not verdict.objections:
            summary, verdict = _compare(job, manifest, folder)
    except Damaged as damage:
        if not Path(str(damage.path)).is_relative_to(folder.path):
            raise
        summary, verdict = Summary(), _with_a_damaged_version(Path(str(damage.path)), manifest, folder)
    changes = _class_changes(manifest.spec.classes, folder.classes()) if folder.exports() else []
    print_findings(changes)
    summary = replace(summary, blocks=summary.blocks + describe_findings(changes), findings=summary.findings + changes)

    if verdict.objections and not (override and folder.has_refused(manifest.model_id)):
        folder.note_refusal(manifest.model_id)
        return replace(summary, refusal=_refusal(verdict.objections, UNSEEN if override else OVERRIDE))
    event = Event(number + 1, manifest.model_id, verdict.best, job.output.name)
    if verdict.objections:  # the user says that the old figures no longer count
        event = replace(event, best=[event.version], override=override, overridden=verdict.objections)
    pushed = folder.publish(export, event)
    action = f"it replaces version {number}" if number else "nothing is served yet"
    return replace(
        summary, result={"pushed": str(pushed)}, action=f"{action}, by override" if event.override else action
    )


def _with_a_damaged_version(damaged: Path, manifest: Manifest, folder: ServingFolder) -> Verdict:
    """A sound copy of the model in service may replace it. Any other model cannot be compared."""
    newest = folder.newest()
    if folder.model_of(newest) == manifest.model_id:
        return Verdict([], [], [newest + 1 if number == newest else number for number in folder.best()])
    reason = (
        f"{damaged} is damaged or missing, so the model cannot be compared with that version. Restore it, or roll back."
    )
    return Verdict([], [reason], [newest + 1])


def _class_changes(classes: list[str], served: list[str]) -> list[Finding]:
    messages = [f"The class '{name}' is new." for name in classes if name not in served]
    messages += [f"The class '{name}' is gone." for name in served if name not in classes]
    if moved := [name for name in served if name in classes and classes.index(name) != served.index(name)]:
        messages.append(
            f"{counted(len(moved), 'class')} changed number, first '{moved[0]}'. Check clients that use numbers."
        )
    return [Finding("class_change", "", message) for message in messages]


def _is_in_service(export: Path, manifest: Manifest, version: Path, served: Manifest) -> bool:
    """The version has the same weights and predicts alike, in every format of the export. Its code may be older."""
    has_formats = all((version / name).exists() for name in FORMATS if (export / name).exists())
    meanings = [(one.task, one.classes, one.input_size, one.preprocess) for one in (manifest.spec, served.spec)]
    is_same = has_formats and manifest.model_id == served.model_id and meanings[0] == meanings[1]
    if is_same:
        require_sound(version)
    return is_same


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
    newest, export = max(exports), job.inputs["export"] / SAVED_MODEL
    progress.say(f"{'gate':<9} comparing with version {', '.join(map(str, sorted({newest, *best})))}", "cyan")
    index = Index.load(job.inputs["validate"])
    examples = index.examples
    compared = {number: exports[number] for number in (newest, *best)} | {folder.newest() + 1: export}
    rivals = contenders(compared, examples, job.packs, job.secrets, set(index.reviewed))
    candidate, serving, evidence = rivals[folder.newest() + 1], rivals[newest], Evidence.load(exports[newest])
    verdict = judge(task, candidate, serving, [rivals[number] for number in best], max(1, len(folder.history())))

    objections = mixed_classes(task, candidate, serving, examples)
    is_comparable = task.evaluator.are_comparable(manifest.spec, Manifest.load(exports[newest]).spec)
    if is_comparable and set(candidate.classes) == set(serving.classes) and Evidence.load(export).has_data_of(evidence):
        objections += lower_on_validation(task, candidate, serving, examples)
    held = [comparison for comparison in distinct(verdict.comparisons) if comparison.differences]
    for comparison in held:
        if not any(comparison.objections()):  # the refusal says those
            progress.note(one_line(comparison))
    drift, findings = describe_drift(task, examples, serving, evidence, job.packs)
    print_findings(findings)
    summary = Summary([*map(describe_comparison, held), *drift], findings=findings)
    return summary, replace(verdict, objections=verdict.objections + objections)


def _refusal(reasons: list[str], remedy: str = "") -> str:
    more = [f"And {len(reasons) - REASONS_SHOWN:,} more, in the report."] if len(reasons) > REASONS_SHOWN else []
    return "\n".join(["Not pushed: " + "\nAlso, ".join(reasons[:REASONS_SHOWN]), *more, remedy]).strip()


def _history(folder: ServingFolder) -> Block:
    def remark(event: Event) -> str:
        if event.override:
            return f"override: {event.override}. The gate had said: {event.overridden[0]}"
        return f"rollback to version {event.restores}" if event.restores else ""

    rows = [[event.version, event.time, event.run, remark(event)] for event in folder.history()[::-1][:10]]
    return table("Latest versions", ["version", "time", "run", ""], rows)
