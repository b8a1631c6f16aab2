"""The gate's part of the report."""

from convpipe.components.figures.blocks import Block, marked, table
from convpipe.components.registry.gate.comparisons import Comparison


def describe_comparison(comparison: Comparison) -> Block:
    differences = comparison.differences
    header = ["figure", f"{comparison.noun}s", "that version", "this model", "smallest detectable drop"]
    rows = [
        [str(one.figure), comparison.count_for(one), one.before, one.after, min(one.detectable, 1.0)]
        for one in differences
    ]
    caption = (
        f"On {comparison.basis}. A smaller drop may be chance, and passes; a larger test split makes the gate finer."
    )
    listed = table(f"Against version {comparison.version}", header, rows, caption, len(rows) > 30)
    return marked(listed, ["worse" if one.is_worse else "" for one in differences])


def one_line(comparison: Comparison) -> str:
    main = comparison.differences[0]
    return f"{comparison.sentence(main)}; a drop of {min(main.detectable, 1):.3f} would show"
