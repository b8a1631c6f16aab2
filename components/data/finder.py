"""Finding the image that an annotation means."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence

from components.data.source import class_name, is_image, split_of


class Finder:
    """Annotations name images by paths from other machines, in another case, with another extension or with none."""

    def __init__(self, images: Sequence[str]) -> None:
        self._exact = set(images)
        self._by_folder_and_stem: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in images:
            self._by_folder_and_stem[_key(name)].append(name)
            self._by_stem[posixpath.basename(_key(name))].append(name)

    def find(self, reference: str, annotation: str = "") -> list[str]:
        """The likeliest images for a reference in the file `annotation`: none, one, or several equally likely."""
        reference = reference.strip().replace("\\", "/")
        folder = posixpath.dirname(annotation)
        paths = [posixpath.normpath(posixpath.join(base, reference)) for base in (folder, _twin(folder), "")]
        for path in paths:
            if path in self._exact:
                return [path]
        nearby = next((found for path in paths if (found := self._by_folder_and_stem.get(_key(path)))), None)
        candidates = nearby or self._by_stem.get(posixpath.basename(_key(reference)), [])
        if len(candidates) < 2:
            return candidates
        likeness = {name: _likeness(name, reference, annotation) for name in candidates}
        best = max(likeness.values())
        return [name for name in candidates if likeness[name] == best]


def _key(path: str) -> str:
    return class_name(posixpath.splitext(path)[0] if is_image(path) else path).casefold()


def _twin(folder: str) -> str:
    """Where the images of a folder of labels usually are."""
    return "/".join("images" if part.lower() in ("labels", "annotations") else part for part in folder.split("/"))


def _likeness(name: str, reference: str, annotation: str) -> tuple[int, ...]:
    def shared(first: list[str], second: list[str]) -> int:
        return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (of lists of parts)

    parts, folders = _key(name).split("/"), annotation.casefold().split("/")[:-1]
    return (
        shared(parts[::-1], _key(reference).split("/")[::-1]),
        split_of(posixpath.dirname(name)) == split_of(annotation),
        shared(parts, folders),
        len(set(parts) & set(folders)),
        posixpath.basename(name).casefold() == posixpath.basename(reference).casefold(),
        not name.lower().endswith(".png"),  # beside a photo of the same name, a PNG is usually its mask
    )
