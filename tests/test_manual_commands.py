"""The commands of the manual, shortened, on made-up files with the names that it uses."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from made_up import photo, save
from made_up_boxes import scenes, write_layout
from test_faces import write_people

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a server, a Dask cluster, another tool's boxes, a package or real photos, and have tests of their own.
TESTED_ELSEWHERE = re.compile(
    r"convpipe (serve|score|review|label) |--runner |task=count|pretrained:|staff.gallery| parts"
)
SHORT = ["--set", "train.steps=4", "--set", "train.minutes=null", "--set", "push.min={}"]


def commands(page):
    lines = "\n".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).splitlines()
    lines = [line for line in lines if line.startswith("convpipe ") and not TESTED_ELSEWHERE.search(line)]
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.stem)
def test_a_pages_commands_run(page, cli, colours, classifier, imagenet, face_weights, monkeypatch):
    monkeypatch.setenv("CONVPIPE_WEIGHTS", str(face_weights))
    imagenet("vgg16"), imagenet("mobilenetv3"), imagenet("dinov2_small")
    shutil.copytree(colours, "photos")
    write_layout(Path("site"), "voc", scenes(40))
    write_people(Path("products"), range(16), 3)
    for number, name in enumerate(("new", "new/1", "a", "b", "photo", "painting")):
        save(photo(number, size=(64, 48)), f"{name}.jpg")
    Path("photos.yaml").write_text("data: {path: photos}\npush: {to: models/photos}")
    if not any(words[0] == "run" for words in commands(page)):
        shutil.copytree(classifier.export, "convpipe-workspace/serving/photos/1")
    for words in commands(page):
        words, written = (words[:-2], words[-1]) if ">" in words else (words, None)
        words = [*words[:2], "--once", "--settle", "0"] if words[0] == "schedule" else words
        words = [*words[:2], "--trials", "1", "--no-push"] if words[0] == "tune" else words
        status, out, err = cli(*words, *SHORT * (words[0] in ("run", "tune", "schedule")))
        assert status == 0, f"{shlex.join(words)}: {err}"
        if written:
            Path(written).write_text(out)
