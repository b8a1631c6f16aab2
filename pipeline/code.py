"""Which of convpipe's modules some code can reach, and a hash of each that ignores comments and layout."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from convpipe import components
from convpipe.components.data.examples import content_id
from convpipe.components.files import read_cache, write_json

PACKAGE = Path(components.__file__).parents[1]
REFERENCE = re.compile(r"(convpipe(?:\.\w+)+)(?::\w+)?")  # how our tables name what they import late
TENSORFLOW = frozenset({"tensorflow", "keras"})


@dataclass(frozen=True)
class Module:
    digest: str
    imports: list[str]  # wherever in the file; `from a import b` gives "a" and "a.b", since b may be a module
    references: list[str]  # the strings that name a module of ours
    needs_tensorflow: bool  # to be imported at all


def reachable(
    roots: Iterable[str], modules: Mapping[str, Module], skip: Callable[[str, bool], bool], with_tensorflow: bool
) -> set[str]:
    """The modules, ours and other packages', that the roots import or name, directly or not.

    `skip` gets a name, and whether an import statement has it rather than a string.
    """
    found: set[str] = set()
    waiting = [(root, True) for root in roots]
    while waiting:
        reference, is_import = waiting.pop()
        name = reference.partition(":")[0]
        module = modules.get(name)
        needs_tensorflow = module.needs_tensorflow if module else name.partition(".")[0] in TENSORFLOW
        if not name or name in found or skip(reference, is_import) or (needs_tensorflow and not with_tensorflow):
            continue
        found.add(name)
        waiting.append((name.rpartition(".")[0], True))  # importing a module runs its package
        if module:
            waiting += [(one, True) for one in module.imports] + [(one, False) for one in module.references]
    return found


@cache
def scan_package(cache_file: Path) -> dict[str, Module]:
    """Our modules by name. Parsing takes a second, so the result is kept until a source file changes."""
    sources = {
        _name(path): path.read_bytes() for path in sorted([*PACKAGE.glob("*.py"), *PACKAGE.glob("components/**/*.py")])
    }
    del sources["convpipe"]  # it imports the whole pipeline, and does none of a stage's work
    state = content_id(repr([sys.version, Path(__file__).read_bytes(), sources]).encode())
    if known := (read_cache(cache_file, dict[str, dict[str, Module]]) or {}).get(state):
        return known
    modules = {name: scan(source) for name, source in sources.items()}
    with suppress(OSError):  # a read-only workspace does without
        write_json(cache_file, {state: modules}, dict[str, dict[str, Module]])
    return modules


def scan(source: bytes) -> Module:
    tree = _WithoutProse().visit(ast.parse(source))
    nodes = list(ast.walk(tree))
    strings = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return Module(
        digest=content_id(ast.unparse(tree).encode()),
        imports=_imports(nodes),
        references=sorted(set(filter(REFERENCE.fullmatch, strings))),
        needs_tensorflow=any(name.partition(".")[0] in TENSORFLOW for name in _imports(tree.body)),
    )


class _WithoutProse(ast.NodeTransformer):
    """Drops what never runs: docstrings, and the imports for type checkers."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING" else node


def _imports(nodes: Iterable[ast.AST]) -> list[str]:
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update([str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)])
    return sorted(names)


def _name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
