"""The gate's part of the report."""

from convpipe.components.figures.blocks import Block, table
from convpipe.components.registry.gate.comparisons import Comparison

HEADER = ["figure", "images", "that version", "this model", "smallest detectable drop", ""]


def describe_comparison(comparison: Comparison) -> Block:
    rows = [
        [
            str(one.figure),
            one.examples,
            one.before,
            one.after,
            min(one.detectable, 1.0),
            "worse" if one.is_worse else "",
        ]
        for one in comparison.differences
    ]
    caption = f"On {comparison.basis}. A smaller drop passes as noise; more test images make the gate finer."
    return table(f"Against version {comparison.version}", HEADER, rows, caption, len(rows) > 30)


def one_line(comparison: Comparison) -> str:
    main = comparison.differences[0]
    return (
        f"{main.figure} {main.after:.3f} against {main.before:.3f} for version {comparison.version}, "
        f"on {comparison.basis} ({main.examples:,}); a drop of {min(main.detectable, 1):.3f} would show"
    )
