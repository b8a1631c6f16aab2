"""Made-up detection data, written as labelling tools write it, and pycocotools as the oracle."""

import contextlib
import copy
import io
import json

import numpy as np
from made_up import photo, save
from PIL import ImageDraw
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

CLASSES = {"cat": (230, 30, 30), "hot dog": (30, 30, 230)}
SIZE = (100, 80)
SPLIT_FOLDERS = {"train": "train", "validation": "valid", "test": "test"}


def random_case(seed, images, most_detections=25):
    """COCO truth and results on a coarse grid, so that scores and overlaps tie, with crowds and empty images."""
    generator = np.random.default_rng(seed)
    ids, categories = generator.choice(10 * images, images, replace=False).tolist(), [1, 4, 17, 90]
    annotations, results = [], []

    def box():
        return (generator.integers([0, 0, 1, 1], [12, 12, 16, 16]) * generator.choice([2, 8, 9.7])).tolist()

    for image in ids:
        own = [
            {"image_id": image, "category_id": int(generator.choice(categories[:3])), "bbox": box()}
            for _ in range(generator.integers(12))
        ]
        own += own[:1]
        for one in own:
            area = one["bbox"][2] * one["bbox"][3] * float(generator.choice([1, 0.6]))
            annotations.append(
                one | {"id": len(annotations) + 1, "area": area, "iscrowd": int(generator.random() < 0.12)}
            )
        for _ in range(generator.integers(most_detections)):
            if own and generator.random() < 0.7:
                one = dict(own[generator.integers(len(own))])
                one["bbox"] = (np.array(one["bbox"]) + generator.choice([0, 0, 2, 8], 4)).tolist()
            else:
                one = {"image_id": image, "category_id": int(generator.choice(categories)), "bbox": box()}
            results.append(one | {"score": round(generator.random(), 1)})
    results = [results[place] for place in generator.permutation(len(results))]
    names = [{"id": number, "name": f"class {number}"} for number in categories]
    return {"images": [{"id": image} for image in ids], "categories": names, "annotations": annotations}, results


def pycocotools_figures(truth, results):
    with contextlib.redirect_stdout(io.StringIO()):
        oracle = COCO()
        oracle.dataset = copy.deepcopy(truth) | {"info": {}}
        oracle.createIndex()
        evaluation = COCOeval(oracle, oracle.loadRes(copy.deepcopy(results)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats.tolist()


def scenes(count=15):
    """name -> (split, boxes as (class, x0, y0, x1, y1)). Every seventh shows nothing."""
    generator, made = np.random.default_rng(0), {}
    for number in range(count):
        boxes = []
        for place, name in enumerate(generator.permutation(list(CLASSES)).tolist() if number % 7 else []):
            x, y, width, height = generator.integers([0, 0, 16, 16], [16, 40, 34, 40]).tolist()
            boxes.append((name, 50 * place + x, y, 50 * place + x + width, y + height))
        made[f"scene {number}"] = (["train", "train", "train", "validation", "test"][number % 5], boxes)
    return made


def paint(name, boxes):
    image = photo(list(name.encode()), size=SIZE)
    for kind, x0, y0, x1, y1 in boxes:
        ImageDraw.Draw(image).rectangle((x0, y0, x1 - 1, y1 - 1), CLASSES[kind])
    return image


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def voc_xml(name, boxes, size=SIZE):
    objects = "".join(
        "<object><name>{}</name><difficult>0</difficult>\n"
        "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>\n".format(*box)
        for box in boxes
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{name}.jpg</filename>{stated}\n{objects}</annotation>"


def coco_json(made):
    ids = {"cat": 18, "hot dog": 3, "never used": 0}
    images = [{"id": n, "file_name": f"{name}.jpg", "width": SIZE[0], "height": SIZE[1]} for n, name in enumerate(made)]
    annotations = [
        {
            "image_id": n,
            "category_id": ids[kind],
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "area": (x1 - x0) * (y1 - y0),
            "iscrowd": 0,
        }
        for n, (_, boxes) in enumerate(made.values())
        for kind, x0, y0, x1, y1 in boxes
    ]
    annotations = [one | {"id": number + 1} for number, one in enumerate(annotations)]
    return {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": n, "name": name} for name, n in ids.items()],
    }


def yolo_rows(boxes, polygons=False):
    rows = []
    for kind, *corners in boxes:
        x0, y0, x1, y1 = np.divide(corners, SIZE * 2)
        values = [x0, y0, x1, y0, (x0 + x1) / 2, y1] if polygons else [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
        rows.append(f"{list(CLASSES).index(kind)} " + " ".join(f"{value:.6f}" for value in values))
    return "\n".join(rows)


def csv_text(made):
    rows = [
        f"{name}.jpg,100,80," + ",".join(map(str, box))
        for name, (_, boxes) in made.items()
        for box in boxes or [[""] * 5]
    ]
    return "\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows])


# layout -> where an image goes, and where its own or its split's labels go
LAYOUTS = {
    "voc": ("JPEGImages/{name}.jpg", "Annotations/{name}.xml"),
    "voc beside": ("{split}/{name}.jpg", "{split}/{name}.xml"),
    "coco": ("{split}2017/{name}.jpg", "annotations/instances_{split}2017.json"),
    "coco roboflow": ("{split}/{name}.jpg", "{split}/_annotations.coco.json"),
    "coco cvat": ("images/{split}/{name}.jpg", "annotations/instances_{split}.json"),
    "yolo roboflow": ("{split}/images/{name}.jpg", "{split}/labels/{name}.txt"),
    "yolo map polygons": ("images/{split}/{name}.jpg", "labels/{split}/{name}.txt"),
    "yolo darknet": ("obj/{name}.jpg", "obj/{name}.txt"),
    "csv": ("images/{name}.jpg", "{split}_labels.csv"),
}


def write_layout(root, layout, made=None):
    made, (image_path, label_path) = made or scenes(), LAYOUTS[layout]
    for split, folder in SPLIT_FOLDERS.items():
        part = {name: scene for name, scene in made.items() if scene[0] == split}
        for name, (_, boxes) in part.items():
            save(paint(name, boxes), root / image_path.format(name=name, split=folder), quality=95)
            if layout.startswith(("voc", "yolo")):
                text = voc_xml(name, boxes) if layout.startswith("voc") else yolo_rows(boxes, "polygons" in layout)
                write_text(root / label_path.format(name=name, split=folder), text)
        if layout.startswith(("coco", "csv")):
            write_text(
                root / label_path.format(split=folder),
                csv_text(part) if layout == "csv" else json.dumps(coco_json(part)),
            )
        if layout == "voc":
            write_text(root / f"ImageSets/Main/{folder}.txt", "\n".join(part))
        if layout == "yolo darknet":
            write_text(root / f"{folder}.txt", "\n".join(f"data/obj/{name}.jpg" for name in part))
    if layout == "yolo roboflow":
        write_text(
            root / "data.yaml",
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['cat', 'hot dog']",
        )
    if layout == "yolo map polygons":
        paths = "path: C:\\Users\\me\\set\ntrain: images/train\nval: images/valid\ntest: [images/test]"
        write_text(root / "set.yaml", paths + "\nnames:\n  1: hot dog\n  0: cat")
    if layout == "yolo darknet":
        write_text(root / "obj/classes.txt", "cat\nhot dog\n")
    return root


SCENES = scenes(100)
SMALL = {"model.backbone": "resnet8", "model.input_size": [64, 64], "train.steps": 150, "train.learning_rate": 0.005}
