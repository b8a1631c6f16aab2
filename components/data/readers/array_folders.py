"""One folder a class, with one .npy file a signal or a volume."""

from components.data.examples import Listing
from components.data.readers.folders import by_folder
from components.data.source import Source
from components.errors import Unreadable
from components.ops import arrays


def scan(source: Source) -> Listing | None:
    names = [] if source.file or source.images else source.candidates(".npy")
    entries, findings = by_folder(names)
    for entry in entries:
        try:
            with (source.root / entry.name).open("rb") as stream:
                kind = "signal" if len(arrays.read_header(stream)[0]) <= 2 else "volume"
        except (Unreadable, OSError):  # ingest reports it
            continue
        return Listing("npy_folders", "classify", entries, findings=findings, kind=kind)
    return None
