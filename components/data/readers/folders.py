"""One folder a class, flat or under train/, valid/ and test/."""

import posixpath
import re

from convpipe.components.data.examples import Entry, Finding, Labels, Listing, Split
from convpipe.components.data.source import SPLIT_WORDS, Source, class_name, split_named

Parts = list[str]


def scan(source: Source) -> Listing | None:
    images = [] if source.file else source.images
    figures = _figures(source, images)
    entries, findings = by_folder([name for name in images if name not in figures])
    findings += [
        Finding("orphan", name, "It is a picture of the README, so it is left out.", files=0)
        for name in sorted(figures)
    ]
    return Listing("folders", "classify", entries, findings=findings) if entries else None


def _figures(source: Source, images: list[str]) -> set[str]:
    """The images of folders that hold nothing but what the README shows."""
    text = b"".join(source.head(name) for name in source.files if name.lower() == "readme.md").decode(errors="replace")
    shown = set(re.findall(r"""(?:\]\(|src=["'])(?:\./)?([^)"']+)""", text))
    with_others = {posixpath.dirname(name) for name in images if name not in shown}
    return {name for name in images if posixpath.dirname(name) not in with_others}


def by_folder(names: list[str]) -> tuple[list[Entry], list[Finding]]:
    paths = _without_wrappers({name: name.split("/")[:-1] for name in names})
    paths = _from_the_splits_on(paths)
    splits = _split_folders(list(paths.values()))
    entries, findings = [], []
    for name, folders in paths.items():
        split = splits.get(folders[0]) if folders else None
        if splits:
            folders = _inside_split(folders) if split else []
        if folders:
            entries.append(Entry(name, Labels(class_name(folders[0])), split))
        else:
            place = "a class folder of a split" if splits else "a class folder"
            findings.append(Finding("orphan", name, f"Not in {place}, so it is left out. Move it into one."))
    return entries, findings


def _without_wrappers(paths: dict[str, Parts]) -> dict[str, Parts]:
    """Step into a folder that is alone and holds only folders, as an unpacked archive has."""
    while len(tops := {parts[0] if len(parts) > 1 else None for parts in paths.values()}) == 1 and None not in tops:
        paths = {name: parts[1:] for name, parts in paths.items()}
    return paths


def _from_the_splits_on(paths: dict[str, Parts]) -> dict[str, Parts]:
    """In site1/train/cat/ and site2/test/cat/, the class is what lies below the split."""
    starts = {
        name: next((n for n, part in enumerate(parts) if part.lower() in SPLIT_WORDS), 0)
        for name, parts in paths.items()
    }
    if not all(0 < starts[name] < len(parts) - 1 for name, parts in paths.items()):
        return paths
    below = {(parts[0], parts[starts[name] + 1]) for name, parts in paths.items()}
    classes = {name for _, name in below}
    return {name: parts[starts[name] :] for name, parts in paths.items()} if 1 < len(classes) < len(below) else paths


def _split_folders(paths: list[Parts]) -> dict[str, Split]:
    """The top folders that are splits. Among car/ and bus/, train/ is a class."""
    tops = {parts[0] for parts in paths if parts}
    splits = {top: split for top in tops if (split := split_named(top))}
    has_classes = any(len(parts) > 1 and parts[0] in splits for parts in paths)
    all_named = len(splits) == len(tops)
    several = len(set(splits.values())) > 1
    # train/cat/ and train/dog/ beside flat folders such as predict/
    nested = {tuple(parts[:2]) for parts in paths if parts and (parts[0] in splits or len(parts) > 1)}
    alone_with_classes = len(nested) > 1 and all(len(parts) == 2 and parts[0] in splits for parts in nested)
    return splits if alone_with_classes or (has_classes and (all_named or several)) or (all_named and several) else {}


def _inside_split(folders: Parts) -> Parts:
    repeated = len(folders) > 2 and folders[1].lower() in (folders[0].lower(), "images")
    return folders[2:] if repeated else folders[1:]
