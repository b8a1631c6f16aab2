"""The checks that need no other model, and that no override lifts."""

import math
from collections.abc import Iterator

from convpipe.components.figures.blocks import Table, marked, table
from convpipe.components.inference.manifest import Manifest
from convpipe.components.metrics.comparison import MetricKey
from convpipe.components.registry.settings import EVERY_CLASS, Floors


def broken_floors(manifest: Manifest, floors: Floors, ceilings: dict[str, float]) -> list[str]:
    reasons = [f"{name} is NaN on the test split." for name, value in manifest.metrics.items() if math.isnan(value)]
    for figure, least, value in measured_floors(manifest, floors):
        if value is None:
            reasons.append(f"push.min asks for {figure}, and the test split has nothing to measure it on.")
        elif not value >= least:
            reasons.append(f"{figure} is {value:.4f} on the test split, and push.min asks for {least:g}.")
    for name, most in ceilings.items():
        if not (value := manifest.metrics.get(name, math.nan)) <= most:
            reasons.append(f"{name} is {value:.4f} on the test split, and push.max allows {most:g}.")
    return reasons


def measured_floors(manifest: Manifest, floors: Floors) -> Iterator[tuple[MetricKey, float, float | None]]:
    """Each figure that has a floor, with the floor and its value."""
    for metric, floor in floors.items():
        if not isinstance(floor, dict):
            yield MetricKey(metric), floor, manifest.metrics.get(metric)
            continue
        values = manifest.by_class.get(metric, {})
        for_all = dict.fromkeys(manifest.spec.classes, floor[EVERY_CLASS]) if EVERY_CLASS in floor else {}
        for name, least in (for_all | floor).items():
            if name != EVERY_CLASS:
                yield MetricKey(metric, name), least, values.get(name)


def describe_floors(manifest: Manifest, floors: Floors, ceilings: dict[str, float]) -> Table:
    rows = [
        (str(figure), f"at least {least:g}", value, value is not None and value >= least)
        for figure, least, value in measured_floors(manifest, floors)
    ]
    for name, most in ceilings.items():
        rows.append((name, f"at most {most:g}", value := manifest.metrics.get(name, math.nan), value <= most))
    listed = table("Floors", ["figure", "must be", "this model"], [row[:3] for row in rows], folded=len(rows) > 30)
    return marked(listed, ["" if holds else "failed" for *_, holds in rows])
