"""Images that go with a photo and are none themselves: masks and previews."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from convpipe.components.errors import Unreadable
from convpipe.components.ops import images

MASK, PREVIEW = "a segmentation mask", "a preview"
MASK_WORDS = r"masks?|segmentation\w*|segs?|gt|groundtruth|truth|trimaps?|labels?|labelids|annotations?"
PREVIEW_WORDS = r"previews?|\w*visuali[sz]\w+|viz|vis|overlays?|thumbs|thumbnails?"
ENDING = re.compile(rf"[-_. ]({MASK_WORDS}|{PREVIEW_WORDS})([-_]\d+)?$")
SAMPLED = 6
FLAT_SHARE = 0.7  # of a mask's pixels equal their neighbours


def companions(root: Path, names: Sequence[str]) -> dict[str, str]:
    """Those that a folder's name or their own ending calls a mask or a preview, and that share a photo's name.

    A mask must also look like one, since `mask` and `no_mask` are usual classes.
    """
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    photos = set()
    for name in names:
        folder, stem = posixpath.dirname(name), _stem(name)
        if role := _role(ending[1]) if (ending := ENDING.search(stem)) else _role_of_folder(folder):
            groups[folder, role].append(name)
        else:
            photos.add(stem)
    found: dict[str, str] = {}
    for (folder, role), members in groups.items():
        paired = sum(ENDING.sub("", _stem(name)) in photos for name in members)
        is_vocs = re.search("Segmentation(Class|Object)", folder)
        if is_vocs or (2 * paired > len(members) and (role == PREVIEW or look_like_masks(root, members))):
            found |= dict.fromkeys(members, role)
    return found


def look_like_masks(root: Path, names: Sequence[str]) -> bool:
    """They are made of a few flat areas."""
    shares = []
    for name in names[:: len(names) // SAMPLED + 1]:
        with suppress(Unreadable):
            grey = np.asarray(images.decode(images.read_file(root / name)).convert("L"), np.int16)
            # JPEG blurs the values of a mask a little.
            usual = np.sort(np.bincount((grey.ravel() + 8) // 16))[-4:].sum() / grey.size
            is_coarse = len(np.unique(grey)) <= 32 or usual > 0.97
            shares.append(is_coarse and np.mean(np.diff(grey) == 0) > FLAT_SHARE)
    return bool(shares) and all(shares)


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0].casefold()


@lru_cache(1024)
def _role_of_folder(folder: str) -> str | None:
    return next(filter(None, map(_role, re.findall("[a-z]+", folder.lower()))), None)


def _role(word: str) -> str | None:
    return PREVIEW if re.fullmatch(PREVIEW_WORDS, word) else MASK if re.fullmatch(MASK_WORDS, word) else None
