"""Whether a schedule has anything to do. New code and new defaults are no reason to train."""

import json
from pathlib import Path
from typing import Any

from convpipe.components.data.examples import Listing, content_id
from convpipe.components.models.settings import SERVING
from convpipe.pipeline.runs import Run, flatten, newest_first
from convpipe.pipeline.schedule.settling import last_change
from convpipe.pipeline.workspace import Workspace

# These say where the data lies, where a run is done, or lift the gate once. None changes the model.
IGNORED = ("data.path", "data.corrections", "cluster.", "push.override")

# Runs of convpipe 0.1 did not record which keys the user wrote. Those are the ones that differ from its defaults, which
# were None or empty but for these.
DEFAULTS_OF_0_1 = {
    "seed": 0,
    "data.splits.validation": 0.15,
    "data.splits.test": 0.15,
    "data.split_seed": 0,
    "data.max_bad": 0.2,
    "data.max_side": 1024,
    "train.optimizer": "adamw",
    "train.warmup": 0.1,
    "train.head_first": 0,
    "train.accumulate": 1,
    "train.sync_batch_norm": False,
    "train.device": "auto",
    "train.precision": "auto",
    "train.tensorboard": False,
    "export.formats": ["saved_model"],
    "evaluate.false_accepts": 0.01,
}
# `_digest` of its default augmentations, for each task and modality.
AUGMENTATIONS_OF_0_1 = ("2c4363ce", "72e431f3", "87034e64", "92509e9e", "c43e52f6", "c8b83ae1", "d54675d0", "f18dd3c7")


def is_settled(planned: Run, workspace: Workspace) -> bool:
    """Whether a run on this data and config has met the gate, and would only meet the same verdict again.

    Runs that failed or stopped early do not count, nor does anything before the last run that pushed.
    """
    for run in newest_first(workspace):
        if run.config.name != planned.config.name:
            continue
        if run.pushed:
            return Path(run.pushed).exists() and _same_inputs(planned, run, workspace)
        if run.status == "refused" and run.in_service == planned.in_service and _same_inputs(planned, run, workspace):
            return True
    return False


def _same_inputs(planned: Run, run: Run, workspace: Workspace) -> bool:
    return (
        _same_config(planned, run, workspace) and _files(planned) == _files(run) and _same_data(planned, run, workspace)
    )


def _same_config(planned: Run, run: Run, workspace: Workspace) -> bool:
    """Whether every key that the user wrote, then or now, has the same value in both."""
    then = run.stored_keys(workspace)
    keys = {"push.to", *(planned.written or ()), *(_written_in_0_1(run, workspace) if then is None else then)}
    before, after = run.settings(), planned.settings()
    compared = (name for name in before | after if any(f"{name}.".startswith(f"{key}.") for key in keys))
    return all(before.get(name) == after.get(name) for name in compared if not name.startswith(IGNORED))


def _written_in_0_1(run: Run, workspace: Workspace) -> list[str]:
    stored = json.loads((run.folder(workspace) / "run.json").read_bytes())["config"]
    if _digest(stored["augment"]) in AUGMENTATIONS_OF_0_1:
        del stored["augment"]
    return [key for key, value in flatten(stored) if value not in (None, []) and value != DEFAULTS_OF_0_1.get(key)]


def _digest(value: Any) -> str:
    return content_id(json.dumps(value, sort_keys=True).encode())[:8]


def _files(run: Run) -> list[str]:
    """The contents that settings name. What the run's own serving folder holds is not the user's doing."""
    return sorted(content for name, content in run.files.items() if name not in (SERVING, run.config.push.to))


def _same_data(planned: Run, run: Run, workspace: Workspace) -> bool:
    """The same files with the same labels. A listing also holds findings, whose wording a release may change."""
    if planned.listing == run.listing:
        return True
    new, old = (Listing.load_if_sound(workspace.artifact("listing", one.listing)) for one in (planned, run))
    if new and new.corrections != (old.corrections if old else []):
        return False
    # A new release may read the same files otherwise.
    is_upgrade = planned.release != run.release and planned.config.data.path == run.config.data.path
    if is_upgrade and last_change(run.config.data.path) < run.started:
        return True
    if not (new and old) or old.undecided not in (None, new.undecided):
        return False
    return (new.entries, new.containers) == (old.entries, old.containers) and (
        bool(new.containers) or new.shards == old.shards
    )
