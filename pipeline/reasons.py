"""Why a stage has to run."""

import json
from collections.abc import Mapping
from typing import Any

from convpipe.components.data.examples import Listing
from convpipe.components.terminal.progress import counted
from convpipe.pipeline.artifacts import Lineage
from convpipe.pipeline.runs import Run, newest_first
from convpipe.pipeline.workspace import Workspace


def why(lineage: Lineage, run: Run, workspace: Workspace) -> str:
    """How this differs from the stage's artifact in the latest run of the same name."""
    keys = (other.key_of(lineage.stage) for other in newest_first(workspace) if other.config.name == run.config.name)
    key = next((key for key in keys if key), None)
    if key is None:
        return "first run"
    before = Lineage.load(workspace.artifact(lineage.stage, key))
    if before is None:
        return "its last artifact was damaged or removed"
    reasons = _changes(before.settings, lineage.settings)
    changed = [stage for stage, key in lineage.inputs.items() if before.inputs.get(stage) != key]
    if changed == ["listing"] and "listing" in before.inputs:
        reasons += file_changes(workspace, before.inputs["listing"], lineage.inputs["listing"])
    elif changed:
        reasons = [reason for reason in reasons if not reason.startswith(("remembered", "served_"))]
        reasons.append(f"{changed[0]} changed")  # the later ones follow from it
    if not changed or changed == ["listing"]:
        reasons += _changes({name: before.libraries.get(name) for name in lineage.libraries}, lineage.libraries)
        if before.code != lineage.code:
            reasons.append("convpipe's code changed")
    return ", ".join(reasons) or "the artifact format changed"


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    return [f"{key} {show(before.get(key))} -> {show(after.get(key))}" for key in changed]


def show(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(show, value)) + "]"
    if isinstance(value, dict):
        return json.dumps(value).replace('"', "")
    return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def file_changes(workspace: Workspace, *keys: str) -> list[str]:
    old, new = (Listing.load_if_sound(workspace.artifact("listing", key)) for key in keys)
    if not (old and new):
        return ["the data changed"]
    before, after = ({entry.name: entry for entry in listing.entries} for listing in (old, new))
    pairs = [(before[name], after[name]) for name in before.keys() & after.keys()]
    gone = {before[name].id: before[name] for name in before.keys() - after.keys()}
    moved = [(gone.pop(after[name].id), after[name]) for name in after.keys() - before.keys() if after[name].id in gone]
    counts = {
        "added": len(after.keys() - before.keys()) - len(moved),
        "removed": len(before.keys() - after.keys()) - len(moved),
        "moved": sum(a.labels == b.labels for a, b in moved),
        "changed": sum(a.id != b.id for a, b in pairs),
        "relabelled": sum(a.id == b.id and a != b for a, b in pairs) + sum(a.labels != b.labels for a, b in moved),
        "corrected": len({one.id for one in {*old.corrections} ^ {*new.corrections} if one.was}),
    }
    return [f"{counted(count, new.modality)} {verb}" for verb, count in counts.items() if count] or ["the data changed"]
