"""The page of `convpipe serve`."""

import io
import json
from pathlib import Path

import httpx
import numpy as np
import pytest
from browsers import browser_page, in_chromium, in_firefox
from local_server import serving
from made_up import COLOURS, encoded, photo
from PIL import Image
from playwright.sync_api import expect

import convpipe
from convpipe.components.figures.drawing import COLOURS as PALETTE

# It drops the files, each a name with its bytes or with a number of zeros, and gives each card when all are answered.
DROP = """(async files => {
    const dataTransfer = new DataTransfer();
    for (const [name, content] of files) dataTransfer.items.add(new File([new Uint8Array(content)], name));
    const drop = new DragEvent("drop", {bubbles: true, cancelable: true});
    document.body.dispatchEvent(Object.defineProperty(drop, "dataTransfer", {value: dataTransfer}));
    while (document.querySelector("main").textContent.includes("Waiting")) await new Promise(go => setTimeout(go, 50));
    await Promise.all([...document.querySelectorAll("img[src]")].map(image => image.decode()));
    return [...document.querySelectorAll("article")].map(card => ({
        name: card.querySelector("h2").textContent,
        text: card.querySelector(".caption").textContent,
        height: card.querySelector("img").getBoundingClientRect().height / innerHeight,
    }));
})(%s)"""


@pytest.mark.parametrize("browser", [in_chromium, pytest.param(in_firefox, marks=pytest.mark.slow)])
def test_each_dropped_file_is_answered_under_its_name(classifier, browser):
    files = {
        "<b>tall.png": list(encoded(photo(0, COLOURS["red"], (60, 1500)), "JPEG")),
        "large.jpg": 3 * 2**20,
        "notes.txt": list(b"<b>text</b>"),
        "blue.png": list(encoded(photo(1, COLOURS["blue"]), "PNG")),
    }
    with serving(Path(classifier.pushed).parent) as address:
        tall, large, notes, blue = cards = browser(address, DROP % json.dumps(list(files.items())))
        metrics = httpx.get(f"{address}/metrics", trust_env=False).text
    assert '"400"' in metrics and '"413"' not in metrics  # the large file was never sent
    assert [card["name"] for card in cards] == list(files)
    assert tall["text"].startswith("red") and 0 < tall["height"] < 0.8 and blue["text"].startswith("blue")
    assert large["text"] == "This file has 3 MiB, and the server takes 1 MiB at most. Save it smaller."
    assert notes["text"].startswith("This file cannot be read: it is not a JPEG") and notes["height"] == 0


def test_a_photo_shows_its_boxes_and_a_folder_is_called_one(detector, boxes):
    model = convpipe.load(detector.export)
    paths = [path for path in sorted((boxes / "test").iterdir()) if path.suffix != ".json"]
    path, found = next((one["path"], one) for one in model.predict(paths) if one["detections"])
    with serving(Path(detector.pushed).parent) as address, browser_page() as page:
        page.goto(address)
        session, data = (
            page.context.new_cdp_session(page),
            {"items": [], "files": [path, str(boxes)], "dragOperationsMask": 1},
        )
        for kind in ("dragEnter", "dragOver", "drop"):  # as the desktop does it
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 400, "y": 120, "data": data})
        captions = page.locator(".caption")
        expect(captions.first).to_have_text(next(model.results(path)).prediction.caption(), timeout=30_000)
        expect(captions.last).to_contain_text("This is a folder")
        shown = Image.open(io.BytesIO(page.locator("img").first.screenshot())).convert("RGB")
    first = found["detections"][0]
    x0, _, x1, y1 = np.array(first["box"]) * shown.width / Image.open(path).width
    colour = list(bytes.fromhex(PALETTE[model.classes.index(first["label"])][1:]))
    assert np.abs(np.subtract(shown.getpixel(((x0 + x1) / 2, y1 - 1)), colour)).max() < 70
