"""Pairing annotations with images, for every reader whose labels lie in files of their own."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from convpipe.components.data.examples import Entry, Finding, Labels, Listing, Split
from convpipe.components.data.parsing.finder import Finder, finder_of
from convpipe.components.data.parsing.tags import MULTILABEL, is_common
from convpipe.components.data.parsing.text import BadAnnotation
from convpipe.components.data.source import Source, stem_of

IF_EMPTY = ", or set data.empty_images=background if such images show no object."
WITHOUT_PLACES = ("classify", MULTILABEL)
OBJECT = "object"  # the class of boxes that have none


class Collector:
    def __init__(self, source: Source, images: Sequence[str] | None = None) -> None:
        self.source = source
        self.images = list(source.images if images is None else images)
        self.finder = finder_of(source) if images is None else Finder(self.images)
        self.groups: dict[str | None, str] = {}  # by image
        self.findings: list[Finding] = []
        self.classes: list[str] = []  # in the order that the data states
        self.splits: dict[str, list[Split]] = defaultdict(list)  # by image, where a description of the data says so
        self.undecided: set[str | None] = set()  # images that are listed, and may not have been labelled yet
        self._labelled: dict[str, list[tuple[Labels, Split | None]]] = defaultdict(list)
        self._annotations: dict[str, str] = {}
        self._spoilt: set[str] = set()

    def find(self, annotation: str, *references: str) -> str | None:
        """The image that the first reference to name exactly one means. If none does, that is a finding."""
        self.source.understood.add(annotation)
        matches = [self.finder.find(reference, annotation) for reference in references]
        if image := next((found[0] for found in matches if len(found) == 1), None):
            self._annotations[image] = annotation
            return image
        several = next((found for found in matches if found), None)
        cause = f"could be {several[0]} or {several[1]}. Give its folder" if several else "is missing. Add the image"
        self.findings.append(
            Finding("orphan", annotation, f"The image '{references[0]}' {cause}, or drop its labels.", lost=True)
        )
        return None

    def add(self, image: str | None, labels: Labels, split: Split | None = None) -> None:
        if not all(box.name for box in labels.boxes):
            self.spoil(
                image,
                Finding(
                    "bad_box",
                    self._annotations.get(str(image), ""),
                    f"A box of {image} has no class, so the image is left out. Give it one.",
                ),
            )
        elif image and (labels, split) not in self._labelled[image]:
            self._labelled[image].append((labels, split))

    def spoil(self, image: str | None, finding: Finding) -> None:
        """An image with some of its labels lost would teach that those objects are background."""
        self.findings.append(replace(finding, lost=True))
        self._spoilt.add(str(image))

    @contextmanager
    def reading(self, annotation: str) -> Iterator[None]:
        """A file that holds one image's labels, and bears its name, may be bad without stopping the rest."""
        try:
            yield
        except BadAnnotation as error:
            found = self.finder.find(stem_of(annotation), annotation)
            self.spoil(found[0] if found else None, Finding("unreadable", annotation, error.cause))

    @contextmanager
    def labelling(self, image: str | None, annotation: str, kind: str = "bad_box") -> Iterator[None]:
        """In a file of many images, one image's labels may be bad without stopping the rest."""
        try:
            yield
        except (KeyError, IndexError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            message = f"{image or 'An image'} is left out because of its labels: {cause}. Correct them."
            self.spoil(image, Finding(kind, annotation, message, other=image))

    def listing(self, format_name: str, label_type: str | None = None, silence_is_empty: bool = False) -> Listing:
        """Without a `label_type`, the labels say which it is, and each keeps only the part that this needs.

        With `silence_is_empty`, the format marks an image without objects by saying nothing of it.
        """
        if label_type is None:
            label_type = _label_type_of(
                [labels for own in self._labelled.values() for labels, _ in own], self.source.wanted
            )
            self._keep_only(label_type)
        if self.source.file:  # the user named one annotation file, so the images of other folders are not its business
            folders = set(map(posixpath.dirname, self._labelled))
            is_whole = self.source.file.suffix.lower() in (".yaml", ".yml")
            self.images = [name for name in self.images if is_whole or posixpath.dirname(name) in folders]
        findings = self.findings + self._about_silent_images(label_type, silence_is_empty)
        names = sorted(self._labelled.keys() - self._spoilt)
        return Listing(
            format_name,
            label_type,
            [entry for name in names for entry in self._entries(name)],
            findings=findings,
            classes=self.classes,
            undecided=[name for name in names if name in self.undecided and label_type not in WITHOUT_PLACES],
            annotations={name: self._annotations[name] for name in names if name in self._annotations},
        )

    def _keep_only(self, label_type: str) -> None:
        for image, readings in list(self._labelled.items()):
            if label_type in WITHOUT_PLACES and image in self.undecided:
                del self._labelled[image]
            else:
                parts = ((part, split) for labels, split in readings for part in labels_for(label_type, labels))
                self._labelled[image] = list(dict.fromkeys(parts))

    def _about_silent_images(self, label_type: str, silence_is_empty: bool) -> list[Finding]:
        silent = [name for name in self.images if name not in self._labelled and name not in self._spoilt]
        # Where most images of a folder have no labels, the labelling is more likely unfinished than the images empty.
        balance = Counter(map(posixpath.dirname, self._labelled))
        balance.subtract(map(posixpath.dirname, silent))
        findings = []
        for name in silent:
            if self.source.empty_images == "background" and label_type not in WITHOUT_PLACES:
                self.add(name, Labels())
                continue
            if silence_is_empty and balance[posixpath.dirname(name)] >= 0:
                self.add(name, Labels())
                self.undecided.add(name)
                message = "It has no labels, so it counts as showing no object. If it shows one, label it."
            else:
                message = "It has no labels, so it is left out. Label it" + (
                    "." if label_type in WITHOUT_PLACES else IF_EMPTY
                )
            findings.append(Finding("orphan", name, message))
        return findings

    def _entries(self, image: str) -> Iterator[Entry]:
        readings = self._labelled[image]
        # A file of all labels may lie beside one for each split.
        for labels, split in [reading for reading in readings if reading[1]] or readings:
            for one in dict.fromkeys([split] if split else self.splits.get(image, [None])):
                yield Entry(image, labels, one, group=self.groups.get(image))


def labels_for(label_type: str, labels: Labels) -> list[Labels]:
    """The part that this type needs. An image with two classes comes twice, and so becomes a conflict."""
    if label_type == "classify":
        return [Labels(name) for name in labels.tags or [labels.name]]
    if label_type == MULTILABEL:
        return [Labels(tags=tuple(sorted(set(labels.tags or ()))))]
    return [replace(labels, tags=None) if label_type == "landmarks" else Labels(boxes=labels.boxes, frame=labels.frame)]


def _label_type_of(labels: list[Labels], wanted: str | None) -> str:
    marked = [one for one in labels if one.boxes or one.points]
    one_object = sum(0 < len(one.points) == len(dict(one.points)) and len(one.boxes) < 2 for one in marked)
    tagged = [one.tags for one in labels if one.tags is not None]
    several = is_common(sum(len(own) != 1 for own in tagged), len(tagged))
    possible = {
        "landmarks": any(one.points for one in marked),
        "detect": any(one.boxes for one in marked),
        **dict.fromkeys(WITHOUT_PLACES, any(tagged)),
    }
    if wanted and possible.get(wanted):
        return wanted
    if possible["landmarks"] and (2 * one_object > len(marked) or not possible["detect"]):
        return "landmarks"
    return "detect" if possible["detect"] or not any(tagged) else MULTILABEL if several else "classify"
