"""Finding the image that an annotation means."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from convpipe.components.data.source import Source, class_name, is_image, split_of

IMAGE_FOLDERS = {"labels": "images", "annotations": "images", "labeltxt": "images", "label_2": "image_2"}


class Finder:
    """Annotations name images by paths from other machines, in another case, with another extension or with none."""

    def __init__(self, images: Sequence[str]) -> None:
        self._exact = set(images)
        self._folders = {posixpath.dirname(name).casefold() for name in images}
        self._folder_names = {posixpath.basename(folder) for folder in self._folders} - {""}
        self._by_path: dict[str, list[str]] = defaultdict(list)  # without the extension
        self._by_stem: dict[tuple[str, str], list[str]] = defaultdict(list)  # with any folder above it, or with ""
        for name in images:
            *folders, stem = (key := _key(name)).split("/")
            self._by_path[key].append(name)
            for folder in {"", *folders}:
                self._by_stem[folder, stem].append(name)

    def find(self, reference: str, annotation: str = "") -> list[str]:
        """The likeliest images for a reference in the file `annotation`: none, one, or several equally likely."""
        reference = reference.strip().replace("\\", "/")
        folder = posixpath.dirname(annotation)
        paths = [posixpath.normpath(posixpath.join(base, reference)) for base in (folder, _image_folder(folder), "")]
        for path in paths:
            if path in self._exact:
                return [path]
        if is_image(reference) and ("", _key(f"{posixpath.basename(reference)}.jpg")) in self._by_stem:
            reference, paths = f"{reference}.jpg", [f"{path}.jpg" for path in paths]  # a.webp means a.webp.jpg
        nearby = next((found for path in paths if (found := self._by_path.get(_key(path)))), None)
        candidates = nearby or self._elsewhere(reference, annotation)
        if len(candidates) < 2:
            return candidates
        likeness = {name: _likeness(name, reference, annotation) for name in candidates}
        best = max(likeness.values())
        return [name for name in candidates if likeness[name] == best]

    def _elsewhere(self, reference: str, annotation: str) -> list[str]:
        """Images of that stem. Where a folder is named and exists, a namesake outside it is another image."""
        folder = posixpath.dirname(annotation).casefold()
        *hints, stem = [*folder.split("/"), *_key(reference).split("/")]
        if hints[-1] in self._folder_names:
            return self._by_stem.get((hints[-1], stem), [])
        if "/" not in reference and _image_folder(folder) != folder and _image_folder(folder) in self._folders:
            return [
                name for name in self._by_stem.get(("", stem), []) if name.casefold().startswith(_image_folder(folder))
            ]
        # Frames of a thousand videos share their stems, so the most telling folder narrows them down first.
        hints.append(_key(posixpath.splitext(posixpath.basename(annotation))[0]))
        return min(filter(None, (self._by_stem.get((hint, stem)) for hint in ("", *hints))), key=len, default=[])


@lru_cache(1)
def finder_of(source: Source) -> Finder:
    return Finder(source.images)


def _key(path: str) -> str:
    return class_name(posixpath.splitext(path)[0] if is_image(path) else path).casefold()


def _image_folder(folder: str) -> str:
    """Where the images of a folder of labels usually are."""
    return "/".join(IMAGE_FOLDERS.get(part.lower(), part) for part in folder.split("/"))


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
