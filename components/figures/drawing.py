"""Drawing answers on pictures."""

from functools import cache
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    # matplotlib's font knows far more scripts than Pillow's own.
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


def with_caption(image: Image.Image, text: str) -> Image.Image:
    """The picture with a strip of text below it."""
    font = _font(max(13, image.width // 30))
    strip, margin = round(font.size * 1.6), font.size // 3
    page = Image.new("RGB", (max(image.width, round(font.getlength(text) + 2 * margin)), image.height + strip))
    page.paste(image, ((page.width - image.width) // 2, 0))
    ImageDraw.Draw(page).text((margin, image.height + strip / 2), text, "white", font, anchor="lm")
    return page
