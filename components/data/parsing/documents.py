"""Reading JSON and XML."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from convpipe.components.data.parsing.text import BadAnnotation, read_bytes
from convpipe.components.errors import InputError


def load_json(data: bytes | str, path: Path) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadAnnotation(path, f"It is not valid JSON ({error}). Export it again.") from error


def read_document(path: Path) -> Any:
    return load_json(read_bytes(path), path)


def read_xml(path: Path) -> Element:
    """Its tags come in lower case, without namespaces."""
    try:
        root: Element = ElementTree.fromstring(read_bytes(path).lstrip())
    except DefusedXmlException as error:
        raise BadAnnotation(path, "It declares XML entities, which are not read. Export it without.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise BadAnnotation(path, f"It is not valid XML ({error}). Export it again.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


@contextmanager
def expecting(tool: str, path: Path) -> Iterator[None]:
    """Around the walk through a document, which may hold anything in any place."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BadAnnotation(path, f"It is not as {tool} writes it ({cause}). Export it again.") from error
