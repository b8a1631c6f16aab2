"""Data in a bucket. It is mirrored to a folder, which is then read as any other."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import Any

from convpipe.components.data.source import is_clutter
from convpipe.components.errors import InputError
from convpipe.components.files import read_cache, replacing, stamp, write_json
from convpipe.components.locks import file_lock
from convpipe.components.runtime.extras import require_extra
from convpipe.components.terminal import progress

LIBRARIES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
STAMPS = ".stamps.json.gz"
DOWNLOADS = 16


def is_url(target: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+]+://", target))


def mirror(url: str, folder: Path) -> Path:
    """Fetch what is new or changed, and drop what is gone. Gives the folder, or the file if the URL names one."""
    system, root = _system(url)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with file_lock(folder.with_suffix(".lock")):
            found = system.find(root, detail=True)
            is_file = list(found) == [root] and found[root]["size"] > 0
            base = str(PurePosixPath(root).parent) if is_file else root
            objects = {name: info for key, info in found.items() if _is_wanted(name := key[len(base) + 1 :])}
            if not objects:
                raise InputError(f"{url}: there is nothing under it. Check the URL.")
            _bring_up_to_date(system, objects, folder)
    except InputError:
        raise
    except Exception as error:  # each client has errors of its own
        raise InputError(
            f"{url}: it cannot be read ({error}). Check the URL, the credentials and the endpoint."
        ) from error
    return folder / next(iter(objects)) if is_file else folder


def _system(url: str) -> tuple[Any, str]:
    import fsspec

    scheme, _, rest = url.partition("://")
    if scheme not in LIBRARIES:
        raise InputError(
            f"data.path: {scheme}:// is not read. Give a folder, or a bucket: {'://, '.join(LIBRARIES)}://."
        )
    if re.match(r"[^/]*:[^/]*@", rest):
        raise InputError("data.path: a password in it would be written to every report. Give it in the environment.")
    if scheme == "s3":
        require_extra("s3", url)
    try:
        system, root = fsspec.url_to_fs(url, skip_instance_cache=True)
    except ImportError as error:
        raise InputError(f"{url}: it needs {LIBRARIES[scheme]}. pip install {LIBRARIES[scheme]}") from error
    return system, root.rstrip("/")


def _is_wanted(name: str) -> bool:
    """False for a folder's marker, and for a key that would lead out of the mirror."""
    return all(part and not is_clutter(part) and "\\" not in part for part in name.split("/"))


def _bring_up_to_date(system: Any, objects: dict[str, dict[str, Any]], folder: Path) -> None:
    marks = ("size", "ETag", "etag", "LastModified", "updated", "last_modified")
    wanted = {name: " ".join(str(info[mark]) for mark in marks if mark in info) for name, info in objects.items()}
    stamps = read_cache(folder / STAMPS, dict[str, str]) or {}
    for path in [path for path in folder.rglob("*") if path.is_file() and path.name != STAMPS]:
        if path.relative_to(folder).as_posix() not in wanted:
            path.unlink()

    def both_stamps(name: str) -> str:
        """The object's, and its copy's."""
        return f"{wanted[name]} {stamp(folder / name)}"

    missing = [name for name in wanted if not (folder / name).is_file() or stamps.get(name) != both_stamps(name)]

    def fetch(name: str) -> None:
        with (
            system.open(objects[name]["name"], "rb", size=objects[name]["size"]) as source,
            replacing(folder / name) as copy,
        ):
            copyfileobj(source, copy, 2**24)
        stamps[name] = both_stamps(name)

    pool = ThreadPoolExecutor(DOWNLOADS)
    try:
        with progress.bar("downloading", len(missing)) as advance:
            for _ in pool.map(fetch, missing):
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
        write_json(folder / STAMPS, {name: stamps[name] for name in wanted if name in stamps}, dict[str, str])
