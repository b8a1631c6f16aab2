"""Pairing annotations with images, for every reader whose labels lie in files of their own."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from convpipe.components.data.examples import Entry, Finding, Labels, Listing, Split
from convpipe.components.data.parsing.finder import Finder
from convpipe.components.data.parsing.text import BadAnnotation, read_lines
from convpipe.components.data.source import SPLIT_WORDS, Source, split_of

MASKS = re.compile(r"(^|/)Segmentation(Class|Object)[^/]*/")  # VOC keeps these beside its photos, under their names
IF_EMPTY = ", or set data.empty_images=background if such images show no object."


class Collector:
    def __init__(self, source: Source, images: Sequence[str] | None = None) -> None:
        self.source = source
        self.images = [name for name in (source.images if images is None else images) if not MASKS.search(name)]
        self.finder = Finder(self.images)
        self.splits: dict[str, list[Split]] = defaultdict(list)  # by image, where a list says so
        self.groups: dict[str | None, str] = {}  # by image
        self.findings: list[Finding] = []
        self.classes: list[str] = []  # in the order that the data states
        self.undecided: set[str | None] = set()  # images that are listed, and may not have been labelled yet
        self._labelled: dict[str, list[tuple[Labels, Split | None]]] = defaultdict(list)
        self._spoilt: set[str] = set()

    def find(self, annotation: str, *references: str) -> str | None:
        """The image that the first reference to name exactly one means. If none does, that is a finding."""
        matches = [self.finder.find(reference, annotation) for reference in references]
        if image := next((found[0] for found in matches if len(found) == 1), None):
            return image
        several = next((found for found in matches if found), None)
        cause = f"could be {several[0]} or {several[1]}. Give its folder" if several else "is missing. Add the image"
        self.findings.append(
            Finding("orphan", annotation, f"The image '{references[0]}' {cause}, or drop its labels.", lost=True)
        )
        return None

    def add(self, image: str | None, labels: Labels, split: Split | None = None) -> None:
        if image and (labels, split) not in self._labelled[image]:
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
            images = self.finder.find(posixpath.basename(posixpath.splitext(annotation)[0]), annotation)
            self.spoil(images[0] if images else None, Finding("unreadable", annotation, error.cause))

    def is_label_file(self, name: str) -> bool:
        """Whether an image bears its name. Then test.txt is no split, and shelf_labels.txt no list of classes."""
        return bool(self.finder.find(posixpath.splitext(posixpath.basename(name))[0], name))

    def read_split_lists(self) -> None:
        """train.txt, val.txt and test.txt, with an image on each line. VOC's are those in ImageSets/Main."""
        lists = [name for name in self.source.files if is_split_list(name) and not self.is_label_file(name)]
        for name in [name for name in lists if "main" in name.lower().split("/")] or lists:
            for _, line in read_lines(self.source.root / name):
                found = self.finder.find(line, name) or self.finder.find(line.split()[0], name)
                if len(found) == 1:
                    self.splits[found[0]].append(SPLIT_WORDS[posixpath.basename(name)[:-4].lower()])

    def listing(self, format_name: str, task: str, silence_is_empty: bool = False) -> Listing:
        """With `silence_is_empty`, the format marks an image without objects by saying nothing of it."""
        silent = [name for name in self.images if name not in self._labelled and name not in self._spoilt]
        # Where most images of a folder have no labels, the labelling is more likely unfinished than the images empty.
        balance = Counter(map(posixpath.dirname, self._labelled))
        balance.subtract(map(posixpath.dirname, silent))
        findings = list(self.findings)
        for name in silent:
            if self.source.empty_images == "background" and task != "classify":
                self.add(name, Labels())
                continue
            if silence_is_empty and balance[posixpath.dirname(name)] >= 0:
                self.add(name, Labels())
                self.undecided.add(name)
                message = "It has no labels, so it counts as showing no object. If it shows one, label it."
            else:
                message = "It has no labels, so it is left out. Label it" + ("." if task == "classify" else IF_EMPTY)
            findings.append(Finding("orphan", name, message))
        by_folder = self._splits_of_folders()
        names = sorted(self._labelled.keys() - self._spoilt)
        entries = [entry for name in names for entry in self._entries(name, by_folder)]
        undecided = [name for name in names if name in self.undecided]
        return Listing(format_name, task, entries, findings=findings, classes=self.classes, undecided=undecided)

    def restrict_to_labelled_folders(self) -> None:
        """The user named one annotation file, so the images of other folders are not its business."""
        folders = {posixpath.dirname(name) for name in self._labelled}
        self.images = [name for name in self.images if posixpath.dirname(name) in folders]

    def _splits_of_folders(self) -> dict[str, Split | None]:
        """Alone among other folders, test/ is a split, but test_tube/ is not, and nor is a class called valid."""
        splits = {folder: split_of(folder) for folder in set(map(posixpath.dirname, self._labelled))}
        if len(set(splits.values()) - {None}) > 1:
            return splits
        classes = {str(labels.name).lower() for readings in self._labelled.values() for labels, _ in readings}
        return {
            folder: split
            for folder, split in splits.items()
            if set(folder.lower().split("/")) & (SPLIT_WORDS.keys() - classes)
        }

    def _entries(self, image: str, by_folder: dict[str, Split | None]) -> Iterator[Entry]:
        readings = self._labelled[image]
        # A file of all labels may lie beside one for each split.
        for labels, split in [reading for reading in readings if reading[1]] or readings:
            splits = [split] if split else self.splits.get(image, [by_folder.get(posixpath.dirname(image))])
            for one in dict.fromkeys(splits):
                yield Entry(image, labels, one, group=self.groups.get(image))


def is_split_list(name: str) -> bool:
    stem, suffix = posixpath.splitext(posixpath.basename(name).lower())
    return suffix == ".txt" and stem in SPLIT_WORDS
