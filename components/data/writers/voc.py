"""Pascal VOC: one XML file an image, and a list of each split."""

from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from convpipe.components.data.source import stem_of
from convpipe.components.data.writers.dataset import Dataset, split_name, write_class_list
from convpipe.components.errors import InputError

LABEL_TYPES = ("detect",)


def write(data: Dataset, folder: Path) -> None:
    if odd := [name for name in data.classes if not name.isprintable()]:
        raise InputError(
            f"The class {odd[0]!r} has characters that XML cannot hold. Rename it, or choose another format."
        )
    lists = defaultdict(list)
    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for example, path in data.stored(folder, lambda _: "JPEGImages"):
        lists[split_name(example).replace("validation", "val")].append(f"{stem_of(path)}\n")
        root = _element("annotation", filename=path.rpartition("/")[2])
        root.append(_element("size", width=example.record.width, height=example.record.height, depth=3))
        for box in example.labels.boxes:
            root.append(item := _element("object", name=box.name, difficult=int(box.is_optional)))
            corners = (f"{value:.10g}" for value in box.corners)
            item.append(_element("bndbox", **dict(zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))))
        indent(root)
        ElementTree(root).write(folder / f"Annotations/{stem_of(path)}.xml", "utf-8")
    for split, lines in lists.items():
        (folder / f"ImageSets/Main/{split}.txt").write_text("".join(lines), "utf-8")
    write_class_list(data.classes, folder)


def _element(tag: str, **children: object) -> Element:
    element = Element(tag)
    for name, value in children.items():
        SubElement(element, name).text = str(value)
    return element
