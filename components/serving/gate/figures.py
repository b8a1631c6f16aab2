"""The gate's part of the report."""

from components.figures.blocks import Block, table
from components.serving.gate.trials import Trial

HEADER = ["figure", "images", "that version", "this model", "smallest detectable drop", ""]


def describe_trial(trial: Trial) -> Block:
    rows = [
        [str(one.figure), one.examples, one.before, one.after, min(one.detectable, 1.0), "worse" * one.is_worse]
        for one in trial.differences
    ]
    caption = f"On {trial.ground}. A smaller drop passes as noise; more test images make the gate finer."
    return table(f"Against version {trial.version}", HEADER, rows, caption, len(rows) > 30)


def one_line(trial: Trial) -> str:
    main = trial.differences[0]
    return (
        f"{main.figure} {main.after:.3f} against {main.before:.3f} for version {trial.version}, on {trial.ground} "
        f"({main.examples:,}); a drop of {min(main.detectable, 1):.3f} would show"
    )
