"""Archives, and input past the stated limits."""

import io
import shutil
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest
from made_up import encoded, findings, index_of, photo, write_classes
from made_up_boxes import scenes, voc_xml, write_layout, write_text

import convpipe
from convpipe.components.data.storage import archives
from convpipe.components.ops import images


def contents(result):
    return [(example.name, example.labels, example.split, example.record.id) for example in index_of(result).examples]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_works_as_its_folder_does(tmp_path, kind, cli):
    folders = (
        write_classes(tmp_path / "in/flores", 6, classes={"café": (9, 9, 9), "猫": (99, 9, 9)}),
        write_layout(tmp_path / "in/boxes", "yolo roboflow"),
    )
    for folder, base in zip(folders, (folders[0].parent, folders[1]), strict=True):  # with a top folder, and without
        archive = shutil.make_archive(folder.name, kind, base, folder.relative_to(base))
        assert contents(convpipe.run(archive, until="validate")) == contents(convpipe.run(folder, until="validate"))
        assert f'name: "{folder.name}"' in cli("init", archive)[1]


def zipped(name, data=b"x"):
    with zipfile.ZipFile("data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return "data.zip"


@pytest.mark.parametrize(
    "name", ["../outside.jpg", "a/../../../../outside.jpg", "/outside.jpg", "C:\\outside.jpg", "..\\outside.jpg"]
)
def test_a_path_that_leads_out_of_an_archive_is_refused(name):
    with pytest.raises(convpipe.InputError, match="leads out of the archive"):
        convpipe.run(zipped(name))
    assert not list(Path().rglob("outside.jpg"))


def test_a_link_out_of_a_tar_is_not_followed(tmp_path):
    (tmp_path / "private.png").write_bytes(encoded(photo(0), "PNG"))
    with tarfile.open("data.tar", "w") as archive:
        link = tarfile.TarInfo("cat/a.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.png")
        archive.addfile(link, io.BytesIO())
    with pytest.raises(convpipe.InputError, match="cannot be unpacked"):
        convpipe.run("data.tar")


def test_archives_that_swell_or_are_damaged_are_refused(monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 2**20)
    with pytest.raises(convpipe.InputError, match="unpacks to more than"):
        convpipe.run(zipped("cat/a.bmp", bytes(2**24)))
    with pytest.raises(convpipe.InputError, match="too long"):
        convpipe.run(zipped("a/" * 600 + "b.jpg"))
    for name in ("data.zip", "data.tar.gz"):
        Path(name).write_text("<html>Not found</html>")
        with pytest.raises(convpipe.InputError, match="cannot be unpacked"):
            convpipe.run(name)
    assert not [path for path in Path("convpipe-workspace/unpacked").iterdir() if path.is_dir()]


@pytest.mark.parametrize("side", [13_100, 60_000])
def test_too_many_pixels_or_bytes_are_refused_unread(tmp_path, side):
    data = write_classes(tmp_path / "data", 40)
    header = b"IHDR" + struct.pack(">II", side, side) + bytes([8, 2, 0, 0, 0])
    small = encoded(photo(0), "PNG")
    (data / "red/wide.png").write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    with (data / "red/heavy.tif").open("wb") as stream:
        stream.truncate(images.MAX_BYTES + 1)
    messages = {Path(one["path"]).name: one["message"] for one in convpipe.run(data, until="validate").data["findings"]}
    assert "more than 170,000,000 pixels" in messages["wide.png"] and "larger than 512 MiB" in messages["heavy.tif"]


def test_too_many_boxes(tmp_path):
    data = write_layout(tmp_path / "data", "voc", scenes(40))
    write_text(data / "Annotations/scene 1.xml", voc_xml("scene 1", [("cat", 1, 1, 9, 9)] * 10_001))
    assert findings(convpipe.run(data, until="validate"), data) == [("bad_box", "Annotations/scene 1.xml")]


def test_yaml_tags_in_a_data_set_run_nothing(tmp_path):
    data = write_layout(tmp_path / "data", "yolo roboflow")
    write_text(data / "data.yaml", "names: !!python/object/apply:os.mkdir [made]")
    with pytest.raises(convpipe.InputError, match="not valid YAML"):
        convpipe.run(data)
    assert not Path("made").exists()
