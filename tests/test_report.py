import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from browsers import browser_page
from made_up import COLOURS, QUICK, photo, save, write_classes
from PIL import Image

import convpipe
from convpipe.components.data.checks.classes import class_findings, with_one_spelling
from convpipe.components.data.checks.copies import altered_copy_findings
from convpipe.components.data.examples import Example, Finding, Labels, Location, Record
from convpipe.components.figures import fonts
from convpipe.components.figures.drawing import with_caption
from convpipe.components.report.answers import what_to_fix


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_has_every_part_and_fetches_nothing(classifier):
    page = Page(classifier.report)
    for part in (
        "Examples by class",
        "Augmented samples",
        "Curves",
        "95% interval",
        "Confusion",
        "Worst mistakes",
        "Lineage",
    ):
        assert part in page.text
    assert len(page.addresses) > 15 and all(re.match("data:image/|#", address) for address in page.addresses)
    assert "iframe sandbox" in classifier._repr_html_()


def test_class_names_stay_text(tmp_path):
    names = ["<script>alert(1)", "[red]$x^{$", '"><img src=x>']
    data = write_classes(tmp_path / "data", 6, classes=dict.fromkeys(names, (90, 90, 90)))
    page = Page(convpipe.run(data, QUICK | {"train.steps": 2}, until="evaluate").report)
    assert "script" not in page.tags and "x" not in page.addresses
    assert all(name in page.text for name in names)


def test_a_perfect_score_on_a_few_images_gets_no_interval_of_certainty(classifier):
    assert classifier.metrics["accuracy"] == 1 and "1.000 to 1.000" not in Page(classifier.report).text


def first_screen(report, width):
    """Its answers by question, where the last one ends, and whatever sticks out of the page."""
    with browser_page() as page:
        page.set_viewport_size({"width": width, "height": 844})
        page.goto(Path(report).as_uri())
        answers = dict(zip(*(page.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))
        box = page.locator("#answers").bounding_box()
        cut_off = page.evaluate("""() => {
            for (const one of document.querySelectorAll("details")) one.open = true;
            const outside = one => one.getBoundingClientRect().right > document.documentElement.clientWidth;
            return [...document.querySelectorAll("td, th, img, dd")].filter(outside).map(one => one.outerHTML);
        }""")
    return answers, box["y"] + box["height"], cut_off


def test_the_first_screen_of_a_good_model(detector):
    # With splits of its own, since drawn ones follow the bytes that Pillow's version writes.
    for seed, (split, count) in enumerate({"train": 14, "validation": 3, "test": 3}.items()):
        write_classes(Path("data", split), count, seed)
    save(photo(99, COLOURS["green"]), "data/train/green/one more.png")
    classifier = convpipe.run("data", QUICK)
    answers, end, cut_off = first_screen(classifier.report, 1400)
    # The interval is Wilson's for 9 in 9, and the drop is 2.326 ** 2 / 9.
    assert answers == {
        "How good is the model?": "Its accuracy is 1.000 on 9 test images (95% interval: 0.701 to 1.000). "
        "The baseline, always answering 'green', gets 0.333. "
        "With this many, the gate's smallest detectable drop in balanced_accuracy is about 0.6.",
        "Which classes are weak?": "None. The lowest recall is 1.00, for 'blue'.",
        "Which files need fixing?": "None.",
        "Was it pushed?": f"Yes, as version 1 in {Path(classifier.pushed).parent}.",
    }
    assert end < 844 and not cut_off
    answers, end, cut_off = first_screen(detector.report, 390)
    assert "always the median box of each class" in answers["How good is the model?"] and end < 844 and not cut_off


def test_the_files_to_fix_are_counted_and_not_their_findings():
    def answer(*findings):
        return what_to_fix(findings, [{"path": f"data/{one.path}"} for one in findings]).text

    names = ["cat"] * 9 + ["Cat"] * 4
    examples = [
        Example(f"{name}/{number}.png", Labels(name), None, Record(str(number), 8, 8, 1, 0, Location("", 0, 0)))
        for number, name in enumerate(names)
    ]
    mirrored, case = altered_copy_findings(examples, [("0", "1")]), with_one_spelling(examples, [])[1]
    assert mirrored and answer(*mirrored) == "None."
    assert answer(*mirrored, *case) == "4 files in data/Cat: 4 with a likely typo in the class."
    assert answer(*[Finding("bad_box", "a.png", "")] * 2) == "1 file in data: 1 with a bad box."
    assert answer(Finding("leak", "", "The splits are drawn anew.")) == "The splits are drawn anew."


def test_the_first_screen_of_a_refused_model_on_faulty_data():
    data = write_classes(Path("data"), 30, classes=COLOURS | {"raccoon": COLOURS["red"]}).resolve()
    save(photo(1), data / "racoon/only.png")
    shutil.copy(data / "blue/1.png", data / "green/twin.png")
    (data / "blue/broken.jpg").write_text("text")
    with pytest.raises(convpipe.Refused) as refusal:
        convpipe.run(data, QUICK | {"push.min": {"balanced_accuracy": 0.1, "accuracy": 0.99}})
    report = refusal.value.result.report
    (answers, end, cut_off), text = first_screen(report, 390), Page(report).text
    assert re.match(r"[12] of 4: '(red|raccoon)' \(0\.", answers["Which classes are weak?"])
    kinds = "1 unreadable, 2 with conflicting labels, 1 with a likely typo in the class."
    assert answers["Which files need fixing?"].startswith(f"4 files in {data}: {kinds}")
    assert answers["Was it pushed?"].startswith("Not pushed: accuracy is 0.") and text.count("Not pushed") == 1
    assert end < 844 and not cut_off
    assert text.count("with other labels") == 1 and "'racoon' (1 image) is likely a typo of 'raccoon' (30)" in text
    html = Path(report).read_text()
    for title, mark in (("Floors", "failed"), ("By class", "weak")):
        assert f"<mark>{mark}</mark>" in html.partition(f">{title}<")[2].partition("<tbody>")[2].partition("</tr>")[0]
    assert "the accuracy if all classes were equally common" in text


@pytest.mark.parametrize(
    ("rare", "common", "is_typo"),
    [("racoon", "raccoon", True), ("Tulpis", "tulips", True), ("room 1", "room 2", False), ("cat", "car", False)],
)
def test_which_rare_names_are_typos(rare, common, is_typo):
    record = Record("", 1, 1, 1, 0, Location("", 0, 0))
    examples = [Example(name, Labels(name), "train", record) for name in [rare, *[common] * 9]]
    assert any("typo" in one.message for one in class_findings(examples)) == is_typo


def test_signals_are_not_called_images():
    generator = np.random.default_rng(0)
    for number in range(40):
        Path(f"data/{number % 2}").mkdir(parents=True, exist_ok=True)
        np.save(f"data/{number % 2}/{number}.npy", generator.normal(number % 2, 1, 64))
    convpipe.run("data", {"train.steps": 30})
    text = Page(convpipe.run("data", {"train.steps": 60}).report).text
    assert "Against version 1" in text and not re.findall(r".{30}\bimages?\b.{30}", text.replace("imagecodecs", ""))


def test_worst_images_have_errors(detector):
    assert "0 errors in" not in Page(detector.report).text.replace("10 errors", "")


def test_names_in_other_scripts_are_no_empty_squares(monkeypatch):
    def drawn(text):
        return with_caption(Image.new("RGB", (200, 20)), text).tobytes()

    assert drawn("猫") != drawn("犬")
    monkeypatch.setattr(fonts, "_system_fonts", list)
    fonts._best_font.cache_clear()
    assert fonts.font_for("é 猫", 12)[1] == "é <U+732B>"
    fonts._best_font.cache_clear()
