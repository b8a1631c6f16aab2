"""Write the table of keys in config.md from the settings: `make docs`."""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import yaml
from pydantic_core import to_jsonable_python

from convpipe.components.settings import Settings
from convpipe.pipeline.config import Config


def rows(section, prefix=""):
    for key, field in section.model_fields.items():
        if field.description is None:
            assert issubclass(field.annotation, Settings), f"{prefix}{key} needs a docstring"
            yield from rows(field.annotation, f"{prefix}{key}.")
        else:
            yield f"| `{prefix}{key}` | {default_of(field)} | {choices_of(field)}{field.description} |"


def default_of(field):
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True), exclude_none=True)
    return "" if value is None else f"`{yaml.safe_dump([value], default_flow_style=True, sort_keys=False)[1:-2]}`"


def choices_of(field):
    kinds = [kind for kind in (field.annotation, *get_args(field.annotation)) if kind is not type(None)]
    if Literal not in map(get_origin, kinds) or (get_origin(kinds[0]) is not Literal and len(kinds) > 2):
        return ""
    *first, last = (f"`{name}`" for name in get_args(next(kind for kind in kinds if get_origin(kind) is Literal)))
    return f"{', '.join(first)} or {last}. "


if __name__ == "__main__":
    page = Path(__file__).with_name("config.md")
    table = "\n".join(["| key | default | meaning |", "|---|---|---|", *rows(Config)])
    page.write_text(
        re.sub(r"(<!-- keys.*?\n).*?(<!-- end)", lambda m: f"{m[1]}{table}\n{m[2]}", page.read_text(), flags=re.S)
    )
