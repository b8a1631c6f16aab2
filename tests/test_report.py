import re
from html.parser import HTMLParser
from pathlib import Path

from made_up import QUICK, write_classes

import convpipe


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
