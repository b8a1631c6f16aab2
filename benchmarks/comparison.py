"""The table and the plots of `side_by_side.py`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Race:
    """A point is the seconds since the command and the test figure then. Ours are whole runs, and theirs curves."""

    data: str
    metric: str
    ours: dict[str, np.ndarray]
    theirs: dict[str, np.ndarray]

    def rows(self):
        for rival, (*_, (their_seconds, goal)) in self.theirs.items():
            for name, (seconds, figure) in self.ours.items():
                yield [
                    f"{self.data}, {self.metric}: {name}, beside {rival}",
                    f"{figure:.3f} in {seconds:.0f} s",
                    f"{goal:.3f} in {their_seconds:.0f} s",
                    f"{their_seconds / seconds:.1f}x as soon" if figure >= goal else "not reached",
                ]

    def draw(self, axes):
        for name, curve in self.theirs.items():
            axes.plot(*curve.T, ".--", label=name)
        for name, point in self.ours.items():
            axes.plot(*point, "o", label=f"convpipe, {name}")
        axes.set(title=self.data, xlabel="seconds since the command", ylabel=f"test {self.metric}", xlim=0)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, loc="lower right")


def write_comparison(page: Path, classifiers: Race, detectors: Race, latencies, resnet, augmentation, demo) -> None:
    rows = [["work", "convpipe", "beside it", "ratio"], ["---"] * 4, *classifiers.rows(), *detectors.rows()]
    for precision, (ours, theirs) in resnet.items():
        title = f"ResNet-18 in {precision.removeprefix('mixed_')}, images a second, beside PyTorch"
        rows.append([title, *_rates(ours["ready"], theirs)])
    for data, ours in augmentation.items():
        rows.append(
            [
                f"{data}: images a second with augmentation, beside ready tensors",
                *_rates(ours["augmented"], ours["ready"]),
            ]
        )
    ours, theirs = latencies
    rival = min(theirs, key=theirs.get)
    for title, formats in ours.items():
        name, (milliseconds, ap) = min(formats.items(), key=lambda item: item[1][0])
        times = f"{milliseconds:.1f} ms as {name}, AP {ap:.3f}", f"{theirs[rival]:.1f} ms as {rival}"
        rows.append(
            [f"a JPEG of 640x480 to boxes: {title}, beside YOLO11n", *times, f"{theirs[rival] / milliseconds:.2f}x"]
        )
    outside = f"{demo['seconds'] - demo['in_steps']:.1f} s of {demo['seconds']:.1f}"
    rows.append(["`make demo`, outside the training steps", outside, "", ""])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    print(table)
    page.write_text(
        re.sub(r"(<!-- peers.*?\n).*?(<!-- end)", lambda m: m[1] + table + m[2], page.read_text(), flags=re.S)
    )

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for race, axes in zip((classifiers, detectors), figure.subplots(1, 2), strict=True):
        race.draw(axes)
    figure.savefig(page.with_name("time_to_quality.png"), dpi=100)


def _rates(ours: float, theirs: float) -> list[str]:
    return [f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}x"]
