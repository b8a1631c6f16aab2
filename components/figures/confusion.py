"""A confusion matrix as a table."""

import numpy as np

from convpipe.components.figures.blocks import Table, table

MOST_CLASSES = 30


def confusion_table(confusion: np.ndarray, names: list[str]) -> Table:
    """The whole matrix or, where that is too large to read, its largest cells off the diagonal."""
    if len(names) <= MOST_CLASSES:
        rows = [[name, *(f"{count:,}" for count in row)] for name, row in zip(names, confusion, strict=True)]
        shades = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
        caption = "A row for each true class, a column for each answer."
        return Table("Confusion", ["", *names], rows, caption, shades.round(2).tolist())
    mistakes = [
        (names[row], names[column], int(confusion[row, column]))
        for row, column in np.argwhere(confusion)
        if row != column
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    return table("Commonest confusions", ["true class", "answer", "count"], mistakes[:MOST_CLASSES])
