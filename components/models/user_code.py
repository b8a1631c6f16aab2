"""A function of the user's, named as `module:function` or `path.py:function`."""

import ast
import sys
import sysconfig
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path
from typing import Any

from convpipe.components.errors import InputError


def anchored(name: str, base: Path) -> str:
    """With its file's full path, if that lies under `base`; otherwise it is an installed module."""
    module, _, function = name.rpartition(":")
    path = base / (module if module.endswith(".py") else f"{module.replace('.', '/')}.py")
    return f"{path.absolute()}:{function}" if module and (path.is_file() or module.endswith(".py")) else name


def short_name(name: str) -> str:
    """The function's name without its file's folder, which is no part of a model."""
    module, _, function = name.rpartition(":")
    return f"{Path(module).stem}:{function}" if module.endswith(".py") else name


def source_files(name: str) -> list[Path]:
    """The function's file, and those beside it that it imports, directly or not."""
    files = [_file_of(name)]
    for path in files:
        try:
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
        except SyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
            modules += [node.module or "", *(f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)]
        stems = (folder / module.replace(".", "/") for module in modules for folder in (files[0].parent, path.parent))
        nearby = {one for stem in stems for one in (Path(f"{stem}.py"), stem / "__init__.py") if one.is_file()}
        files += sorted(one for one in nearby - set(files) if _distributions(one) == _distributions(files[0]))
    return files


def _distributions(path: Path) -> list[str]:
    """The packages that installed a file. In site-packages, Keras also lies beside the user's module."""
    site = Path(sysconfig.get_path("purelib"))
    return (
        _installed().get(path.relative_to(site).parts[0].removesuffix(".py"), []) if path.is_relative_to(site) else []
    )


@cache
def _installed() -> Mapping[str, list[str]]:
    return packages_distributions()


def load_function(name: str) -> Callable[..., Any]:
    module, _, function = name.rpartition(":")
    path = _file_of(name)
    sys.path.append(str(path.parent))  # for its neighbours
    names = run_path(module) if module.endswith(".py") else vars(import_module(module))
    found = names.get(function)
    if not callable(found):
        raise InputError(f"{path}: it has no function '{function}'. Check model.name.")
    return found


def _file_of(name: str) -> Path:
    module = name.rpartition(":")[0]
    try:
        spec = None if module.endswith(".py") else find_spec(module)
    except (ImportError, ValueError):
        spec = None
    path = Path(spec.origin if spec and spec.origin else module)
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"The model '{name}': there is no such module. Put its file beside the config, or install it.")
    return path
