"""What labelling tools write. In each case the right answer was worked out by hand."""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from made_up import encoded, findings, index_of, photo, save
from made_up_boxes import voc_xml, write_text

import convpipe
from convpipe.components.tasks import task_named

SIZE, BOX, COUNT = (200, 100), (20, 30, 80, 70), 8
NAMES = [f"p{number}" for number in range(COUNT)]


def validated(files, place="{}.jpg", settings=None):
    """A name with {} is one file an image. Other content than text is written as JSON."""
    for number, name in enumerate(NAMES):
        save(photo(number, size=SIZE), Path("data", place.format(name)))
    for path, content in files.items():
        for name in NAMES if "{}" in path else [""]:
            write_text(Path("data", path.format(name)), content if isinstance(content, str) else json.dumps(content))
    return convpipe.run("data", settings, until="validate")


def coco(**annotation):
    images = [{"id": name, "file_name": f"{name}.jpg", "width": 200, "height": 100} for name in NAMES]
    annotations = [{"image_id": name, "category_id": 1, **annotation} for name in NAMES]
    return {"a.json": {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "nut"}]}}


def cvat(shapes):
    images = "".join(f'<image name="{name}.jpg" width="200" height="100">{shapes}</image>' for name in NAMES)
    return {"annotations.xml": f"<annotations>{images}</annotations>"}


def imglab(inside=""):
    box = f"<box top='30' left='20' width='60' height='40'><label>nut</label>{inside}</box>"
    return {
        "a.xml": "<dataset><images>"
        + "".join(f"<image file='{n}.jpg'>{box}</image>" for n in NAMES)
        + "</images></dataset>"
    }


def labelme(*shapes):
    keys = ("shape_type", "points", "label", "group_id")
    return {"{}.json": {"shapes": [{"label": "nut"} | dict(zip(keys, one, strict=False)) for one in shapes]}}


def studio(*values):
    results = [{"value": value, "original_width": 200, "original_height": 100} for value in values]
    annotations = [{"result": results}, {"result": [], "was_cancelled": True}]
    return {
        "a.json": [{"annotations": annotations, "data": {"image": f"/data/upload/3/0a1b2c3d-{n}.jpg"}} for n in NAMES]
    }


def via(**shape):
    regions = [{"shape_attributes": shape, "region_attributes": {"sort": "nut"}}]
    return {"a.json": {"_via_img_metadata": {name: {"filename": f"{name}.jpg", "regions": regions} for name in NAMES}}}


def table(header, row, name="a.csv"):
    return {name: "\n".join([*filter(None, [header]), *(row.replace("NAME", one) for one in NAMES)])}


def quoted(value):
    return '"{}"'.format(json.dumps(value).replace('"', '""'))


def voc(old, new):
    return {"{}.xml": re.sub(old, new, voc_xml("", [("nut", 30, 20, 70, 80)], SIZE))}


RECTANGLE = {"x": 10, "y": 30, "width": 30, "height": 40, "rectanglelabels": ["nut"]}
VIA_RECTANGLE = {"name": "rect", "x": 20, "y": 30, "width": 60, "height": 40}
NUT = {"classes.txt": "nut"}
BOXES = {
    "coco, turned": coco(bbox=[30, 20, 40, 60], attributes={"rotation": 270}),
    "coco, a polygon alone": coco(segmentation=[[20, 30, 50, 35, 40, 40], [80, 70, 60, 60, 70, 50]]),
    "coco, a mask of CVAT's": coco(bbox=[20, 30, 60, 40], iscrowd=1, segmentation={"counts": []}, attributes={}),
    "voc, turned in CVAT": voc(
        "</bndbox>", "</bndbox><attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
    ),
    "voc, turned in roLabelImg": voc(
        "<bndbox>.*</bndbox>", "<robndbox><cx>50</cx><cy>50</cy><w>40</w><h>60</h><angle>1.5707963</angle></robndbox>"
    ),
    "cvat": cvat('<box label="nut" xtl="20" ytl="30" xbr="80" ybr="70"/>'),
    "cvat, turned": cvat('<box label="nut" xtl="30" ytl="20" xbr="70" ybr="80" rotation="90"/>'),
    "cvat, an ellipse": cvat('<ellipse label="nut" cx="50" cy="50" rx="20" ry="30" rotation="90"/>'),
    "cvat, a polygon": cvat('<polygon label="nut" points="20,50;50,30;80,70"/>'),
    "cvat, a mask": cvat('<mask label="nut" rle="0, 2400" left="20" top="30" width="60" height="40"/>'),
    "labelme": labelme(("rectangle", [[80, 70], [20, 30]])),
    "labelme, a group": labelme(
        ("polygon", [[20, 30], [30, 40], [25, 50]], "nut", 1), ("circle", [[70, 60], [76, 68]], "nut", 1)
    ),
    "label studio": studio(RECTANGLE),
    "label studio, turned about its corner": studio(RECTANGLE | {"x": 40, "width": 20, "height": 60, "rotation": 90}),
    "label studio, a polygon": studio({"points": [[10, 30], [40, 50], [20, 70]], "polygonlabels": ["nut"]}),
    "label studio's CSV": table(
        "annotation_id,annotator,id,image,label", f"1,1,1,/data/upload/1/NAME.jpg,{quoted([RECTANGLE])}"
    ),
    "via": via(**VIA_RECTANGLE),
    "via, a polygon": via(name="polygon", all_points_x=[20, 80, 30], all_points_y=[40, 30, 70]),
    "via's CSV": table(
        "#filename,region_shape_attributes,region_attributes",
        f"NAME.jpg,{quoted(VIA_RECTANGLE)},{quoted({'type': {'nut': True}})}",
    ),
    "createml": {
        "a.json": [
            {
                "image": f"{n}.jpg",
                "annotations": [{"label": "nut", "coordinates": {"x": 50, "y": 50, "width": 60, "height": 40}}],
            }
            for n in NAMES
        ]
    },
    "imglab": imglab(),
    "kitti": {
        "label_2/{}.txt": "nut 0.00 0 -1.5 20.00 30.00 80.00 70.00 1 1 1 1 1 1 0\nDontCare -1 -1 -10 1 1 5 5"
        + " -1" * 7
    },
    "dota": {"labelTxt/{}.txt": "imagesource:GoogleEarth\ngsd:0.1\n50 30 80 50 50 70 20 50 nut 0"},
    "yolo, turned": {"{}.txt": "0 .25 .3 .4 .5 .25 .7 .1 .5"} | NUT,
    "open images": table("ImageID,LabelName,XMin,XMax,YMin,YMax", "NAME,/m/07,.1,.4,.3,.7\nabsent,/m/07,0,1,0,.5")
    | {"class-descriptions.csv": "/m/07,nut"},
    "a corner and a size": table("picture,kind,left,top,width,height", "NAME.jpg,nut,20,30,60,40"),
    "numbered corner and size": table("file,label,x1,y1,w,h", "NAME.jpg,nut,20,30,60,40"),
    "a middle and a size": table("file,label,x_center,y_center,w,h", "NAME.jpg,nut,.25,.5,.3,.4"),
    "makesense": table(
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height",
        "nut,20,30,60,40,NAME.jpg,200,100",
    ),
    "retinanet": table(None, "NAME.jpg,20,30,80,70,nut"),
    "imagefolder": table(
        None,
        '{"file_name": "NAME.jpg", "objects": {"bbox": [[20, 30, 60, 40]], "categories": ["nut"]}}',
        "metadata.jsonl",
    ),
}
POSE = {"data.yaml": "names: [nut]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]", "{}.txt": "0 .25 .5 .3 .4 .15 .4 2 .3 .6 1"}
POINTS = {
    "yolo pose": POSE,
    "imglab": imglab("<part name='1' x='30' y='40'/><part name='2' x='60' y='60'/>"),
    "labelme": labelme(("point", [[30, 40]], "1"), ("point", [[60, 60]], "2")),
    "cvat": cvat(
        '<skeleton label="nut"><points label="1" points="30,40"/><points label="2" points="60,60"/></skeleton>'
    ),
    "label studio": studio({"x": 15, "y": 40, "keypointlabels": ["1"]}, {"x": 30, "y": 60, "keypointlabels": ["2"]}),
}


def faults(result):
    return [one for one in findings(result, Path("data").absolute()) if one[0] != "class"]


@pytest.mark.parametrize("case", BOXES)
def test_boxes(case):
    result = validated(BOXES[case])
    assert (result.task, result.data["classes"], faults(result)) == ("detect", ["nut"], [])
    boxes = [box for example in index_of(result).examples for box in example.labels.boxes if not box.is_optional]
    assert np.array([box.corners for box in boxes]) == pytest.approx(np.tile(BOX, (COUNT, 1)), abs=0.01)


@pytest.mark.parametrize("case", POINTS)
def test_points(case):
    result = validated(POINTS[case])
    assert (result.task, faults(result)) == ("landmarks", [])
    assert [one.labels.points for one in index_of(result).examples] == [(("1", (30, 40)), ("2", (60, 60)))] * COUNT


def test_a_pose_mirrors_by_flip_idx_and_gives_boxes_if_asked():
    example = index_of(validated(POSE)).examples[0]
    assert task_named("landmarks").preprocessor.sample(example, None, ["1", "2"]).partners.tolist() == [1, 0]
    assert index_of(validated(POSE, settings={"task": "detect"})).examples[0].labels.boxes[0].corners == BOX


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"{}.txt": "0 .25 .5 .3 .4 .15 .4 .3 .6"} | NUT, r"pose rows.*kpt_shape: \[2, 2\]"),
        ({"{}.txt": "0 .25 .5 .3 .4 .15 .4 2 .3 .6 2"} | NUT, r"pose rows.*kpt_shape: \[2, 3\]"),
        ({"{}.txt": "0 .25 .5 .3 .4 45"} | NUT, "If it is an angle"),
        (coco(bbox=[20, 30, 80, 70], area=2400), "look like corners"),
        (coco(bbox=[120, 30, 180, 70]), "look like corners"),
        ({"a.json": [{"annotations": [{"result": []}], "data": 7}]}, "not as Label Studio writes it"),
    ],
)
def test_a_file_that_is_wrong_as_a_whole_stops_the_run_once(files, message):
    with pytest.raises(convpipe.InputError, match=message):
        validated(files)


def test_a_size_of_zero_is_one_finding_on_an_xml_file():
    assert faults(validated({"{}.xml": voc_xml("", [("nut", *BOX)], (0, 0))})) == [("bad_box", "p0.xml")]


def test_previews_are_no_photos():
    for name in NAMES:
        save(photo(9, size=SIZE), f"data/AnnotationsVisualization/{name}.jpg")
    result = validated({"Annotations/{}.xml": voc_xml("", [("nut", *BOX)], SIZE)}, "JPEGImages/{}.jpg")
    assert sorted(one.name for one in index_of(result).examples) == [f"JPEGImages/{name}.jpg" for name in NAMES]


def test_names_with_two_extensions():
    result = validated({"labels/{}.webp.txt": "0 .25 .5 .3 .4"} | NUT, "images/{}.webp.jpg")
    assert faults(result) == [] and {len(one.labels.boxes) for one in index_of(result).examples} == {1}


@pytest.mark.parametrize("home", ["", "datasets/nuts/"])
def test_a_data_yaml_that_lists_images(home):
    paths = [f"images/{name}.jpg" for name in NAMES]
    description = f"path: nuts\ntrain: {paths[:6]}\nval: {paths[6:]}"
    result = validated(
        {home + "labels/{}.txt": "0 .25 .5 .3 .4", "data.yaml": f"{description}\nnames: [nut]"}, home + "images/{}.jpg"
    )
    assert sorted(one.name for one in index_of(result).split("validation")) == [home + path for path in paths[6:]]
    assert faults(result) == []


@pytest.mark.parametrize(
    ("column", "values", "task", "expected"),
    [
        ("label", lambda n: n % 2, "classify", lambda n: [["zinc", "brass"][n % 2]]),
        ("labels", lambda n: [0, 1][: n % 3], "multilabel", lambda n: sorted(["zinc", "brass"][: n % 3])),
        (
            "objects",
            lambda n: {"bbox": [[2, 2, 9, 9]], "category": [n % 2]},
            "detect",
            lambda n: [["zinc", "brass"][n % 2]],
        ),
    ],
)
def test_hugging_faces_parquet(column, values, task, expected):
    feature = {"feature": {"category": {"_type": "ClassLabel", "names": ["zinc", "brass"]}}}
    Path("data").mkdir()
    for split, numbers in (("train", range(20)), ("test", range(20, 26))):
        rows = [{"image": {"bytes": encoded(photo(n), "JPEG"), "path": None}, column: values(n)} for n in numbers]
        described = {"huggingface": json.dumps({"info": {"features": {column: feature}}})}
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(rows, metadata=described), f"data/{split}-00000-of-00001.parquet", 7
        )
    result = convpipe.run("data", until="validate")
    assert (result.task, result.data["classes"], result.data["examples"]["test"]) == (task, ["zinc", "brass"], 6)
    found = {one.name: one.labels.class_names() for one in index_of(result).examples}
    assert [found[f"train-00000-of-00001.parquet#{n}"] for n in range(20)] == list(map(expected, range(20)))
