"""The report's part on the data."""

import numpy as np

from components.data.classes import images_by_class
from components.data.examples import SPLITS, Index
from components.figures.blocks import Block, Table, table
from components.tasks.task import image_sizes


def images_table(index: Index) -> Table:
    counts = [images_by_class(index.split(split)) for split in SPLITS]
    total = len(index.examples)
    rows = [
        [name, *(count[name] for count in counts), f"{sum(count[name] for count in counts) / total:.1%}"]
        for name in index.classes
    ]
    rows.append(["(all images)", *(len(index.split(split)) for split in SPLITS), ""])
    return table("Images by class", ["class", *SPLITS, "share"], rows, folded=len(rows) > 30)


def describe_data(index: Index) -> list[Block]:
    sizes = np.percentile(image_sizes(index.examples), [0, 50, 100], axis=0).astype(int).T.tolist()
    return [
        images_table(index),
        table("Image sizes", ["pixels", "least", "median", "most"], [["width", *sizes[1]], ["height", *sizes[0]]]),
    ]
