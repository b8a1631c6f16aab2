"""Drawing predictions on pictures."""

import math
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw

from convpipe.components.figures.fonts import font_for

COLOURS = ("#d62728", "#1f77b4", "#1e8a2e", "#9048c8", "#d96a00", "#0a8c99", "#c2359a", "#7a5540", "#777700", "#444444")


def with_caption(image: Image.Image, text: str) -> Image.Image:
    """The picture with a strip of text below it."""
    font, text = font_for(text, max(13, image.width // 30))
    strip, margin = round(font.size * 1.6), font.size // 3
    page = Image.new("RGB", (max(image.width, round(font.getlength(text) + 2 * margin)), image.height + strip))
    page.paste(image, ((page.width - image.width) // 2, 0))
    ImageDraw.Draw(page).text((margin, image.height + strip / 2), text, "white", font, anchor="lm")
    return page


def colour_of(name: str, classes: Sequence[str]) -> str:
    return COLOURS[classes.index(name) % len(COLOURS)]


def with_boxes(image: Image.Image, boxes: Iterable[tuple[Sequence[float], str, str]]) -> Image.Image:
    """A copy with each (corners, text, colour) drawn; earlier ones lie on top."""
    page = image.copy()
    draw = ImageDraw.Draw(page)
    for (x0, y0, x1, y1), text, colour in reversed(list(boxes)):
        draw.rectangle((x0, y0, max(x0, x1), max(y0, y1)), outline=colour, width=max(2, max(image.size) // 320))
        if text:
            font, text = font_for(text, max(10, max(image.size) // 48))
            width, height = font.getlength(text) + 4, font.size + 3
            left, top = max(0, min(x0, image.width - width)), max(0, y0 - height)
            draw.rectangle((left, top, left + width, top + height), colour)
            draw.text((left + 2, top + 1), text, "white", font)
    return page


def with_points(image: Image.Image, points: Iterable[Sequence[float]], colour: str | None = None) -> Image.Image:
    """A copy with a dot at each; without `colour`, a few points each get their own."""
    page, places = image.copy(), list(points)
    draw, radius = ImageDraw.Draw(page), max(image.size) / (160 if len(places) > len(COLOURS) else 70)
    for number, (x, y) in enumerate(places):
        if math.isfinite(x + y):
            own = colour or (COLOURS[number] if len(places) <= len(COLOURS) else "#00e060")
            draw.circle((x - 0.5, y - 0.5), max(radius, 1), own, "white" if radius > 2.5 else None)
    return page


def side_by_side(*images: Image.Image) -> Image.Image:
    gap = 6
    page = Image.new(
        "RGB", (sum(image.width + gap for image in images) - gap, max(image.height for image in images)), "white"
    )
    for place, image in enumerate(images):
        page.paste(image, (sum(earlier.width + gap for earlier in images[:place]), 0))
    return page
