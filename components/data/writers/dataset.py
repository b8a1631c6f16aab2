"""What every writer is given, and how it stores the images."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from PIL import Image

from convpipe.components.data.examples import Example, content_id
from convpipe.components.data.parsing.collector import WITHOUT_PLACES
from convpipe.components.data.parsing.shapes import Corners, bounds
from convpipe.components.data.source import SPLIT_WORDS, is_image, stem_of
from convpipe.components.ops import images

SUFFIX_OF = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp", "TIFF": ".tif"}
MOST_NAME_BYTES = 200


@dataclass(frozen=True)
class Dataset:
    label_type: str
    classes: list[str]
    examples: Sequence[Example]  # their positions are pixels of the upright image
    read: Callable[[Example], bytes]  # an example's file
    written: dict[Example, tuple[str, str]] = field(default_factory=dict)  # the path and the content id of each

    def stored(self, root: Path, folder_of: Callable[[Example], str]) -> Iterator[tuple[Example, str]]:
        """Write each image into its folder, and give its path from `root`. No two get the same stem."""
        taken: set[str] = set()
        for example in sorted(self.examples, key=lambda example: example.name):
            data, suffix = self._file(example)
            stem = first = _safe_stem(example.name)
            for number in count(2):
                if stem.casefold() not in taken:
                    break
                stem = f"{first}-{example.record.id[:8]}" + ("" if number == 2 else f"-{number}")
            taken.add(stem.casefold())
            path = root / folder_of(example) / f"{stem}{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            self.written[example] = path.relative_to(root).as_posix(), content_id(data)
            yield example, path.relative_to(root).as_posix()

    def _file(self, example: Example) -> tuple[bytes, str]:
        """The original, unless other tools would not open it, or would not turn it upright under its labels."""
        data = self.read(example)
        if example.record.shape:
            return data, ".npy"
        suffix = SUFFIX_OF.get(str(Image.open(io.BytesIO(data), formats=images.FORMATS).format))
        if suffix and (example.record.orientation not in images.UPRIGHT or self.label_type in WITHOUT_PLACES):
            return data, suffix
        is_photo = suffix == ".jpg" or example.name.lower().endswith((".heic", ".heif", ".avif"))
        return images.encode(images.decode(data), "JPEG" if is_photo else "PNG"), ".jpg" if is_photo else ".png"


def split_name(example: Example) -> str:
    return example.split or "default"


def write_class_list(classes: Sequence[str], folder: Path) -> None:
    """For the formats that have no place for the order of the classes."""
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in classes), "utf-8")


def _safe_stem(name: str) -> str:
    """A row of a container is called FILE#ROW."""
    stem = stem_of(name) if is_image(name) or name.endswith(".npy") else name.rpartition("/")[2]
    stem = re.sub(r"""[\x00-\x1f<>:"\\|?*#%]""", "_", stem).strip(". ") or "image"
    stem = f"{stem}_" if stem.lower() in ("classes", *SPLIT_WORDS) else stem  # its labels would pass for a list
    return stem.encode()[:MOST_NAME_BYTES].decode(errors="ignore")


def extent_of(example: Example) -> Corners:
    """The box of an object with points: its own, or else the one around them."""
    labels = example.labels
    return labels.boxes[0].corners if labels.boxes else bounds(point.place for point in labels.points if point.place)
