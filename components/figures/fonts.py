"""A font that has the letters of a text."""

from functools import cache, lru_cache
from importlib.metadata import distribution

from PIL import ImageFont

from convpipe.components.terminal import progress

USUAL = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"  # it knows far more scripts than Pillow's own


def font_for(text: str, size: int) -> tuple[ImageFont.FreeTypeFont, str]:
    """With the text as it can be drawn: a letter that no font of this machine has is written as its code."""
    path, missing = _best_font(frozenset(letter for letter in text if not letter.isascii() and letter.isprintable()))
    if missing:
        _ask_for_fonts()
    return _font(path, size), "".join(f"<U+{ord(letter):04X}>" if letter in missing else letter for letter in text)


@cache
def _font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


@lru_cache(1024)
def _best_font(letters: frozenset[str]) -> tuple[str, frozenset[str]]:
    """And the letters that it lacks."""
    usual = str(distribution("matplotlib").locate_file(USUAL))
    best = usual, _missing(usual, letters) if letters else letters
    for path in _system_fonts() if best[1] else ():
        if len(missing := _missing(path, letters | {"0", "a"})) < len(best[1]):  # a score follows the name
            best = path, missing
        if not missing:
            break
    return best


def _missing(path: str, letters: frozenset[str]) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return letters
    return frozenset(letter for letter in letters if not (font.scalable and font.get_char_index(ord(letter))))


@cache
def _system_fonts() -> list[str]:
    """Plain faces without serifs first."""
    from matplotlib.font_manager import findSystemFonts

    return sorted(findSystemFonts(), key=lambda path: ("sans" not in path.lower(), "regular" not in path.lower(), path))


@cache
def _ask_for_fonts() -> None:
    progress.say("No font here has all letters of a class's name. Install Noto's, such as fonts-noto-cjk.", "yellow")
