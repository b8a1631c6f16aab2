"""The report's part on the data."""

import numpy as np

from convpipe.components.data.classes import identities_of, images_by_class
from convpipe.components.data.examples import SPLITS, Index
from convpipe.components.figures.blocks import Block, Table, table
from convpipe.components.modalities import MODALITIES


def images_table(index: Index) -> Table:
    counts = [images_by_class(index.split(split)) for split in SPLITS]
    total = len(index.examples)
    rows = [
        [name, *(count[name] for count in counts), f"{sum(count[name] for count in counts) / total:.1%}"]
        for name in index.classes
    ]
    rows.append(["(all)", *(len(index.split(split)) for split in SPLITS), ""])
    identities = [len(identities_of(index.split(split))) for split in SPLITS]
    rows += [["(identities)", *identities, ""]] if any(identities) else []
    return table("Examples by class", ["class", *SPLITS, "share"], rows, folded=len(rows) > 30)


def describe_data(index: Index) -> list[Block]:
    shapes = [example.record.shape or (example.record.height, example.record.width) for example in index.examples]
    sizes = np.percentile(shapes, [0, 50, 100], axis=0).astype(int).T.tolist()
    rows = [[axis, *own] for axis, own in zip(MODALITIES[index.examples[0].record.modality].axes, sizes, strict=True)]
    return [images_table(index), table("Sizes", ["", "least", "median", "most"], rows)]
