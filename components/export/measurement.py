"""What is measured of each format of an export."""

from collections.abc import Sequence
from dataclasses import dataclass

from convpipe.components.figures.blocks import Table, table


@dataclass(frozen=True)
class Measurement:
    format: str
    bytes: int
    seconds: float  # for one input that is already at the model's size
    gap: float | None  # the largest difference from the predictions of what it was made from; int8 goes by its metrics
    metrics: dict[str, float]  # on the test split, if that is at hand


def describe_formats(measurements: Sequence[Measurement], headline: Sequence[str]) -> Table:
    rows = [
        [one.format, f"{one.bytes / 2**20:.1f}", f"{1000 * one.seconds:.1f}", one.gap and f"{one.gap:.5f}"]
        + [one.metrics.get(name) for name in headline]
        for one in measurements
    ]
    caption = (
        "Latency is for one input, without decoding and resizing, on the machine that exported it. The gap is the "
        "largest difference from the trained model's answers. Metrics are those of the test split."
    )
    return table("Formats", ["format", "MiB", "ms", "gap", *headline], rows, caption)


def one_line(one: Measurement) -> str:
    figures = [f"{name} {value:.3f}" for name, value in one.metrics.items()]
    return f"{one.format}: " + ", ".join([f"{one.bytes / 2**20:.1f} MiB", f"{1000 * one.seconds:.1f} ms", *figures])
