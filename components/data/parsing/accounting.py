"""Files that no reader has used. Folders and names pass for classes too easily, so there such a file stops the run."""

import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain
from pathlib import Path

from convpipe.components.data.companions import MASK, MASK_WORDS, look_like_masks
from convpipe.components.data.examples import Finding, Listing
from convpipe.components.data.parsing.columns import looks_like_classes, unclaimed
from convpipe.components.data.parsing.names import BATCH, classes_in_names, may_be_classes
from convpipe.components.data.parsing.tables import PAPERS, tables_of
from convpipe.components.data.source import Source, class_name, stem_of
from convpipe.components.errors import InputError

TEXTS = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".lst", ".yaml", ".yml", ".ndjson", ".odgt")
UNREAD = {
    ".xlsx": "a spreadsheet",
    ".xls": "a spreadsheet",
    ".ods": "a spreadsheet",
    ".mat": "a MATLAB file",
    ".pkl": "a pickle",
}
LABEL_WORDS = re.compile(r"label|annot|anno|class|truth|train|split|target|tag")
FILE_NAME = re.compile(r"""[^\s"'<>,;|:=]+""")
GUESSED = ("folders", "file_names")
LEAST_NAMED = 3
IS_A_MASK = f"it seems to be {MASK}, and segmentation is no task of convpipe."
HEADERS = "file,label or filename,class,xmin,ymin,xmax,ymax"


def accounted(listing: Listing, source: Source) -> Listing:
    """The listing with a finding for each file that seems to matter and was not used."""
    if listing.format in GUESSED:
        refuse_unread_labels(
            source, f"If the {listing.format.replace('_', ' ')} are the classes, set data.format={listing.format}."
        )
        if listing.format == "folders":
            _refuse_other_classes(listing, source)
            _refuse_classes_below(listing, source)
    findings = [Finding("orphan", name, "It names images, but is not used.") for name in _naming_images(source)]
    return replace(listing, findings=listing.findings + findings)


def companion_findings(source: Source) -> list[Finding]:
    firsts = {
        role: name
        for name, role in reversed(source.companions.items())
        if not re.search("Segmentation(Class|Object)", name)
    }
    counts = Counter(source.companions.values())
    return [
        Finding("orphan", name, f"It seems to be {role}. All such images ({counts[role]:,}) are passed over.", files=0)
        for role, name in firsts.items()
    ]


def refuse_unread_labels(source: Source, otherwise: str = "") -> None:
    def refuse(name: str, what: str) -> None:
        raise InputError(f"{source.root / name}: {what} {otherwise}".strip())

    if mask := next((name for name, role in source.companions.items() if role == MASK), None):
        refuse(mask, f"{IS_A_MASK} Give boxes or classes.")
    for table in tables_of(source):
        free = [place for place in unclaimed(table, (), source.group_by) if _may_be_labels(table.column(place))]
        is_credits = not table.has_header and "://" in "".join(table.lines[0][1])
        if free and table.name not in source.understood and not is_credits:
            titles = ", ".join(f"'{table.header[place]}'" for place in free[:5]) if table.has_header else "its columns"
            refuse(
                table.name,
                f"it names the images, but the meaning of {titles} is not clear. Give it a header such as {HEADERS}.",
            )
    tables = {table.name for table in tables_of(source)}
    for name in sorted(set(_naming_images(source)) - tables):
        refuse(name, "it names the images, and so seems to hold labels, in a form that is not read. See docs/data.md.")
    sidecars = [
        name for name in source.candidates(*TEXTS, ".mat") if source.is_sidecar(name) and name not in source.understood
    ]
    if len(sidecars) >= max(LEAST_NAMED, len(source.images) / 4):
        refuse(
            sidecars[0],
            f"{len(sidecars):,} images have such a file, which seems to hold labels in a form that is not read.",
        )
    for name in source.candidates(*TEXTS):
        may_be_labels = LABEL_WORDS.search(stem_of(name).lower()) or not name.lower().endswith(".txt")
        if may_be_labels and not source.is_sidecar(name) and not source.head(name).strip():
            refuse(name, "it is empty, as a failed export of labels is. Export it again, or delete it.")
    for name in source.candidates(*UNREAD):
        if LABEL_WORDS.search(stem_of(name).lower()):
            refuse(name, f"it seems to hold labels, as {UNREAD[Path(name).suffix.lower()]}. Save it as CSV.")


def _may_be_labels(cells: list[str]) -> bool:
    """Captions and addresses are not."""
    return looks_like_classes(cells) or 2 * sum(bool(re.match(r"[\d\[{(-]", cell)) for cell in cells) > len(cells)


def _naming_images(source: Source) -> list[str]:
    """The unused text files whose start names several images."""
    known = {posixpath.basename(name).casefold() for name in source.images}
    known |= {
        stem for name in known if len(stem := stem_of(name)) > 3 and re.search(r"\d", stem) and not stem.isdecimal()
    }
    found = []
    for name in source.candidates(*TEXTS):
        if not (PAPERS.search(name.lower()) or name in source.understood or source.is_sidecar(name)):
            words = FILE_NAME.findall(source.head(name).decode(errors="replace").casefold().replace("\\", "/"))
            if len(known.intersection(map(posixpath.basename, words))) >= min(LEAST_NAMED, len(source.images)):
                found.append(name)
    return found


def _refuse_other_classes(listing: Listing, source: Source) -> None:
    by_folder = defaultdict(list)
    for entry in listing.entries:
        by_folder[str(entry.labels.name)].append(entry.name)
    remedy = "If the folders are the classes, set data.format=folders."
    masks = [names[0] for name, names in by_folder.items() if re.fullmatch(MASK_WORDS, name.lower())]
    if masks and any(re.fullmatch("(jpeg)?(images?|imgs?)", name.lower()) for name in by_folder):
        raise InputError(f"{source.root / masks[0]}: {IS_A_MASK} {remedy}")
    if len(by_folder) == 2:
        first, second = by_folder.values()
        if set(map(stem_of, first)) == set(map(stem_of, second)) and len(first) >= LEAST_NAMED:
            masks = [own[0] for own in (first, second) if look_like_masks(source.root, own)]
            if len(masks) == 1:
                raise InputError(f"{source.root / masks[0]}: {IS_A_MASK} {remedy}")
    named = classes_in_names([entry.name for entry in listing.entries])
    words = {word.casefold() for name in set(named.values()) for word in (name, *re.split("[-_ ]", name))}
    if len(by_folder) > 1 and named and words.isdisjoint(map(str.casefold, by_folder)):
        own = [{named[name] for name in names if name in named} for names in by_folder.values()]
        are_batches = all(BATCH.fullmatch(name.lower()) for name in by_folder)
        if min(map(len, own)) > 1 and (
            are_batches or (len(named) == len(listing.entries) and own.count(own[0]) == len(own))
        ):
            raise InputError(
                f"{source.target}: the classes could be the folders ({', '.join(list(by_folder)[:3])}) or the "
                f"starts of the file names ({', '.join(sorted(own[0])[:3])}). "
                "Set data.format to folders or to file_names."
            )


def _refuse_classes_below(listing: Listing, source: Source) -> None:
    """In colour/cat/, colour/dog/, grey/cat/ and grey/dog/, either level could hold the classes."""
    below = defaultdict(set)
    for entry in listing.entries:
        folders = list(map(class_name, entry.name.split("/")[:-1]))
        below[str(entry.labels.name)].update(folders[folders.index(str(entry.labels.name)) + 1 :][:1])
    shared = sorted(name for name, count in Counter(chain(*below.values())).items() if 2 * count > len(below))
    if len(below) > 1 and may_be_classes(shared):
        raise InputError(
            f"{source.target}: the classes could be the folders ({', '.join(list(below)[:3])}) or those inside them "
            f"({', '.join(shared[:3])}). For the first, set data.format=folders. For the second, give one of the "
            "outer folders, or merge them."
        )
