"""Store the images that the packs do not have yet, and index all of them."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from convpipe.components.data.beam import beam_map
from convpipe.components.data.examples import Entry, Example, Finding, Index, Listing, Shard, content_id
from convpipe.components.data.readers import reader
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError, Unreadable
from convpipe.components.files import read_json, write_json
from convpipe.components.ops import images
from convpipe.components.runtime.devices import cores
from convpipe.components.stages.job import Job, Summary
from convpipe.components.terminal import progress

FILES_PER_PACK = 1000
Bundle = list[Entry] | tuple[int, Shard]  # loose files, or a numbered shard of a container


def run(job: Job, max_side: int) -> Summary:
    listing = Listing.load(job.inputs["listing"])
    scratch = job.output / "scratch"
    stored = job.packs.catalogue(max_side)
    new = list({entry.id: entry for entry in listing.entries if entry.id not in stored}.values())
    size = max(1, min(FILES_PER_PACK, -(-len(new) // cores())))
    bundles: list[Bundle] = [new[start : start + size] for start in range(0, len(new), size)]
    bundles += enumerate(listing.shards)
    if bundles:
        beam_map(Packer(listing.format, job.data_root, job.packs, max_side, scratch), bundles, job.cluster)
        if (scratch / "error.json").exists():
            raise InputError(read_json(scratch / "error.json", str))
        job.packs.catalogue(max_side, stored)

    entries = list(listing.entries)
    for number in range(len(listing.shards)):
        entries += read_json(scratch / f"{number}.json", list[Entry])
    shutil.rmtree(scratch, ignore_errors=True)

    if any(entry.id not in stored for entry in entries):
        raise InputError("cluster.runner: its workers stored the files elsewhere. They must see this workspace's path.")
    index = Index([], list(listing.findings))
    for entry in entries:
        if entry.id in stored.records:
            index.examples.append(Example(entry.name, entry.labels, entry.split, stored.records[entry.id], entry.group))
        else:
            index.findings.append(Finding.unreadable(entry.name, stored.unreadable[entry.id]))
    index.save(job.output)
    progress.note(
        progress.counted(len(index.examples), listing.modality) + (f", {len(new):,} newly stored" if new else "")
    )
    return Summary()


@dataclass(frozen=True)
class Packer:
    """Makes one pack of one bundle."""

    format: str
    root: Path
    packs: Packs
    max_side: int
    scratch: Path

    def __call__(self, bundle: Bundle) -> None:
        contents = self._unpack(*bundle) if isinstance(bundle, tuple) else map(self._read, bundle)
        try:
            self.packs.write(contents, self.max_side, self.scratch)
        except InputError as error:  # a runner would wrap it, or try again
            write_json(self.scratch / "error.json", str(error))

    def _read(self, entry: Entry) -> tuple[str, bytes]:
        path = self.root / entry.name
        try:
            data = images.read_file(path)
        except Unreadable:
            data = None
        if data is None or content_id(data) != entry.id:
            raise InputError(f"{path}: it changed while the run was starting. Run again when the files are at rest.")
        return entry.id, data

    def _unpack(self, number: int, shard: Shard) -> Iterator[tuple[str, bytes]]:
        stored, entries = self.packs.catalogue(self.max_side), []
        for entry, data in reader(self.format).unpack(shard, self.root):
            entries.append(replace(entry, id=content_id(data)))
            if entries[-1].id not in stored:
                yield entries[-1].id, data
        write_json(self.scratch / f"{number}.json", entries, list[Entry])
