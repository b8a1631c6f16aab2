"""The report's part on the data."""

from collections import Counter

import numpy as np

from components.data.classes import images_by_class
from components.data.examples import SPLITS, Finding, Index
from components.figures.blocks import Block, table
from components.tasks.task import image_sizes

FINDINGS_SHOWN = 100  # of each kind


def describe_data(index: Index) -> list[Block]:
    counts = [images_by_class(index.split(split)) for split in SPLITS]
    total = len(index.examples)
    rows = [
        [name, *(count[name] for count in counts), f"{sum(count[name] for count in counts) / total:.1%}"]
        for name in index.classes
    ]
    rows.append(["(all images)", *(len(index.split(split)) for split in SPLITS), ""])
    sizes = np.percentile(image_sizes(index.examples), [0, 50, 100], axis=0).astype(int).T.tolist()
    return [
        table("Images by class", ["class", *SPLITS, "share"], rows, folded=len(rows) > 30),
        table("Image sizes", ["pixels", "least", "median", "most"], [["width", *sizes[1]], ["height", *sizes[0]]]),
        *describe_findings(index.findings),
    ]


def describe_findings(findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for kind, count in Counter(finding.kind for finding in findings).items():
        rows = [[finding.path, finding.message] for finding in findings if finding.kind == kind][:FINDINGS_SHOWN]
        caption = f"The first {FINDINGS_SHOWN}; `--json` lists all." if count > FINDINGS_SHOWN else ""
        blocks.append(table(f"Findings: {kind} ({count:,})", ["file", "cause and remedy"], rows, caption, count > 10))
    return blocks
