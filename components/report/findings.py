"""Findings, in the terminal and in the report."""

from collections import defaultdict

from components import progress
from components.data.examples import Finding
from components.figures.blocks import Block, table

PRINTED, SHOWN = 3, 100  # of each kind


def print_findings(findings: list[Finding]) -> None:
    for kind, own in _by_kind(findings).items():
        for finding in own[:PRINTED]:
            progress.note(": ".join(part for part in (kind, finding.path, finding.message) if part))
        if len(own) > PRINTED:
            progress.note(f"{kind}: {len(own) - PRINTED:,} more in the report")


def describe_findings(findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for kind, own in _by_kind(findings).items():
        rows = [[finding.path, finding.message] for finding in own[:SHOWN]]
        caption = f"The first {SHOWN}; `--json` lists all." if len(own) > SHOWN else ""
        blocks.append(
            table(f"Findings: {kind} ({len(own):,})", ["file", "cause and remedy"], rows, caption, len(own) > 10)
        )
    return blocks


def _by_kind(findings: list[Finding]) -> dict[str, list[Finding]]:
    by_kind = defaultdict(list)
    for finding in findings:
        by_kind[finding.kind].append(finding)
    return by_kind
