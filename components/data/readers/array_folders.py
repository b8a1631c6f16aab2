"""One folder a class, with one .npy file a signal or a volume."""

from convpipe.components.data.examples import Listing
from convpipe.components.data.parsing.array_rows import modality_of_rows
from convpipe.components.data.readers.folders import by_folder
from convpipe.components.data.source import Source
from convpipe.components.errors import InputError, Unreadable
from convpipe.components.ops import arrays


def scan(source: Source) -> Listing | None:
    names = [] if source.file or source.images else source.candidates(".npy")
    entries, findings = by_folder(names)
    misfit = None
    for entry in entries:
        path = source.root / entry.name
        try:
            with path.open("rb") as stream:
                shape, _, dtype = arrays.read_header(stream)
        except (Unreadable, OSError):  # ingest reports it
            continue
        try:
            modality = modality_of_rows((1, *shape), dtype, source.modality)
        except Unreadable as error:
            misfit = misfit or f"{path}: {error}."
            continue
        if modality != "image":
            return Listing("npy_folders", "classify", entries, findings=findings, modality=modality)
        misfit = (
            misfit or f"{path}: {list(shape)} is an image. Save those as PNG, or set data.kind to signal or volume."
        )
    if misfit:
        raise InputError(misfit)
    return None
