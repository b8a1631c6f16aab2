"""Images without a box, where the data does not say whether they show nothing or were not labelled yet."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from convpipe.components.data.examples import Finding, Index
from convpipe.components.errors import InputError

A_FEW, FEW_SHARE = 3, 0.2  # of a folder's images


def without_unlabelled(index: Index, undecided: Sequence[str], empty_images: str | None) -> Index:
    """Unless the setting says, a few in a folder are background. Many are left out: that is the harmless guess.

    Most of the data is not given up unasked.
    """
    if empty_images == "background" or not undecided:
        return index
    names = set(undecided) - {one.name for one in index.examples if one.labels.boxes or one.labels.points}
    totals = Counter(map(posixpath.dirname, {example.name for example in index.examples} | names))
    counts = Counter(map(posixpath.dirname, names))
    if empty_images is None and len(names) > max(A_FEW, totals.total() / 2):
        raise InputError(
            f"{len(names):,} of {totals.total():,} images have no box, such as {min(names)}. Set data.empty_images to "
            "skip if they are not labelled yet, or to background if they show no object."
        )
    folders = {
        folder for folder, count in counts.items() if empty_images or count > max(A_FEW, FEW_SHARE * totals[folder])
    }
    skipped = {name for name in names if posixpath.dirname(name) in folders}
    findings = [one for one in index.findings if not (one.kind == "orphan" and one.path in skipped)]
    for name in sorted(skipped):
        folder = posixpath.dirname(name)
        message = (
            f"It has no labels, like {counts[folder]:,} of the {totals[folder]:,} images of its folder, so it is "
            "left out. Label it, or set data.empty_images=background if they all show no object."
        )
        findings.append(Finding("orphan", name, message))
    return Index([example for example in index.examples if example.name not in skipped], findings)
