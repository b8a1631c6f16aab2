"""The names of ImageNet's 1,000 classes."""

import json
from collections import Counter

from convpipe.components.models.weight_files import WeightFile, fetch

CLASS_NAMES = WeightFile(
    "microsoft/resnet-50",
    "config.json",
    "34c2154c194f829b11125337b98c8f5f9965ff19",
    69556,
    "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e",
)


def class_names() -> list[str]:
    """The first of each class's synonyms, or all of them where two classes share it."""
    labels = json.loads(fetch(CLASS_NAMES).read_bytes())["id2label"]
    full = [labels[str(number)] for number in range(len(labels))]
    counts = Counter(name.partition(",")[0] for name in full)
    names = [name.partition(",")[0] if counts[name.partition(",")[0]] == 1 else name for name in full]
    return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names)]
