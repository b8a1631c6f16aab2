"""The place that data is read from, and the files in it."""

import os
import posixpath
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from convpipe.components.data.companions import companions
from convpipe.components.data.examples import Split
from convpipe.components.errors import InputError
from convpipe.components.ops.images import SUFFIXES

SCHEMES = ("sample:", "tfds:")
WORKSPACE_MARKER = "convpipe-workspace.json"  # a workspace inside the data is not data
MODEL_LABELS, CORRECTIONS = "model-labelled.json", ".corrections.json"  # convpipe's own files
CLUTTER = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin"}
HEAD_BYTES = 2**16
PROBED = 200
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing", "tst", "t10k"), "test"),
}


@dataclass(frozen=True, eq=False)
class Source:
    target: str  # a folder, a file, or SCHEME:NAME
    group_by: str | None = None  # a reader of tables fills `Entry.group` if it has such a column
    modality: str | None = None  # what the rows of an array are, where the user says
    wanted: str | None = None  # the task whose labels are looked for, if that is known
    empty_images: str | None = None  # the setting
    format: str | None = None  # the one that the user named
    understood: set[str] = field(default_factory=set)  # the files that a reader has made sense of

    def named(self, scheme: str) -> str | None:
        return self.target.removeprefix(scheme) if self.target.startswith(scheme) else None

    @cached_property
    def file(self) -> Path | None:
        """The file that the user pointed at, if it was one."""
        return Path(self.target) if Path(self.target).is_file() else None

    @cached_property
    def root(self) -> Path:
        if self.file is None:
            return Path(self.target)
        lies_apart = self.file.parent.name.lower() in ("annotations", "labels")  # then the images are one level up
        return self.file.parents[lies_apart]

    @cached_property
    def _everything(self) -> list[str]:
        return [] if self.target.startswith(SCHEMES) else walk(self.root)

    @cached_property
    def files(self) -> list[str]:
        return [name for name in self._everything if not name.endswith((MODEL_LABELS, CORRECTIONS))]

    @property
    def model_labels(self) -> list[Path]:
        return [self.root / name for name in self._everything if name.endswith(MODEL_LABELS)]

    @cached_property
    def companions(self) -> dict[str, str]:
        """The images that are no photos, each with what it is."""
        return companions(self.root, [name for name in self.files if is_image(name)])

    @cached_property
    def images(self) -> list[str]:
        return [name for name in self.files if is_image(name) and name not in self.companions]

    @cached_property
    def _stems(self) -> set[str]:
        return {stem_of(name).casefold() for name in self.images}

    def is_sidecar(self, name: str) -> bool:
        """Whether an image bears its name. Then test.txt is no split, and shelf_labels.txt no list of classes."""
        stem = stem_of(name).casefold()
        return stem in self._stems or (is_image(stem) and stem_of(stem) in self._stems)

    def head(self, name: str) -> bytes:
        """The start of a file, to know its format by. UTF-16 is known too, so that it can be named."""
        with suppress(OSError), (self.root / name).open("rb") as stream:
            return stream.read(HEAD_BYTES).replace(b"\0", b"")
        return b""

    def marked(self, pattern: bytes, *suffixes: str) -> list[str]:
        """The candidates whose start has the pattern. Of one file an image, a sample must show it first."""
        names, mark = self.candidates(*suffixes), re.compile(pattern)
        sidecars = list(filter(self.is_sidecar, names))
        if not any(mark.search(self.head(name)) for name in sidecars[:: len(sidecars) // PROBED + 1]):
            names = [name for name in names if not self.is_sidecar(name)]
        return [name for name in names if mark.search(self.head(name))]

    def candidates(self, *suffixes: str) -> list[str]:
        """The files with these endings that may hold labels: the user's one file, or else all."""
        names = [self.file.relative_to(self.root).as_posix()] if self.file else self.files
        return [name for name in names if name.lower().endswith(suffixes)]


def walk(root: Path) -> list[str]:
    """The files under `root` as sorted relative paths, without hidden files and what systems leave behind."""
    names: list[str] = []

    def visit(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        real = folder.resolve()
        if real in above:  # a link that leads back up
            return
        try:
            children = [child for child in os.scandir(folder) if not is_clutter(child.name)]
        except PermissionError as error:
            raise InputError(f"{folder}: no permission to list this folder. Grant it, or move the folder.") from error
        if prefix and any(child.name == WORKSPACE_MARKER for child in children):
            return
        for child in children:
            if not child.name.isascii() and any("\ud800" <= letter <= "\udfff" for letter in child.name):
                raise InputError(f"{folder}: the name {child.name!a} in it is not valid UTF-8. Rename it.")
            if child.is_dir():
                visit(Path(child.path), f"{prefix}{child.name}/", above | {real})
            elif child.is_file() or child.is_symlink():  # a broken link is reported later
                names.append(prefix + child.name)

    visit(root, "", frozenset())
    return sorted(names)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def stem_of(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def is_image(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


@lru_cache(1024)
def split_named(name: str) -> Split | None:
    """The split in a name such as "Valid", "train2017", "seg_test" or "TrainingSet", if it names just one."""
    words = [re.sub("(set|data|images)$", "", word) for word in re.findall("t10k|[a-z]+", name.lower())]
    splits = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def split_of(*paths: str) -> Split | None:
    """The split that the innermost telling part of the first telling path names."""
    return next((split for path in paths for part in reversed(path.split("/")) if (split := split_named(part))), None)


def class_name(text: str) -> str:
    """macOS spells accented file names with other code points than people type."""
    return unicodedata.normalize("NFC", text.strip())
