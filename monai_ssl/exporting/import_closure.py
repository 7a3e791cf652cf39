"""Finds the modules and data files that a set of names depends on, by reading the source."""

import ast
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

PACKAGES = ("monai_ssl", "data_prep")
SOURCE_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class ImportClosure:
    """Everything that some names can import, at once or inside a function.

    Attributes:
        files: The source and data files in `PACKAGES`, relative to the source root.
        external_modules: The other top-level modules, except the standard library.
    """

    files: frozenset[Path]
    external_modules: frozenset[str]


def _list_imported_names(node: ast.AST, package: str) -> Iterator[str]:
    """Yield the absolute dotted name of each import below `node`, which is in `package`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = package.rsplit(".", node.level - 1)[0] if node.level else None
        yield from (".".join(filter(None, (base, node.module, alias.name))) for alias in node.names)
    is_typing_only = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if isinstance(node, ast.If) and is_typing_only else ast.iter_child_nodes(node):
        yield from _list_imported_names(child, package)


def _read_imported_names(path: Path, root: Path) -> Iterator[str]:
    return _list_imported_names(ast.parse(path.read_bytes()), ".".join(path.parent.relative_to(root).parts))


def _resolve_name(name: str, root: Path) -> Iterator[Path]:
    """Yield the source files that Python runs to obtain the module or attribute `name`."""
    directory = root
    for part in name.split("."):
        if (module := directory / f"{part}.py") in directory.iterdir():  # `is_file` may ignore the case.
            yield module
            return
        if directory / part not in directory.iterdir():
            # A package with a stub imports each of the stub's names on first use.
            stub = directory / "__init__.pyi"
            for lazy_name in _read_imported_names(stub, root) if stub.is_file() else ():
                if lazy_name.endswith(f".{part}"):
                    yield from _resolve_name(lazy_name, root)
            return
        directory /= part
        yield directory / "__init__.py"


def _list_package_data(directory: Path) -> Iterator[Path]:
    for path in directory.iterdir():
        if path.name.startswith((".", "__pycache__")) or path.suffix == ".py" or (path / "__init__.py").exists():
            continue
        yield from _list_package_data(path) if path.is_dir() else [path]


def find_import_closure(names: Iterable[str], root: Path = SOURCE_ROOT) -> ImportClosure:
    """Return what some names depend on, including the data files of each package that they enter.

    Args:
        names: Dotted paths of modules, classes or functions.
        root: The directory that holds `PACKAGES`.
    """
    pending_names = list(names)
    sources: set[Path] = set()
    external_modules = set()
    while pending_names:
        name = pending_names.pop()
        top_level_module = name.partition(".")[0]
        if top_level_module not in PACKAGES:
            external_modules.add(top_level_module)
            continue
        for path in set(_resolve_name(name, root)) - sources:
            sources.add(path)
            pending_names += _read_imported_names(path, root)
    data_files = [file for path in sources if path.name == "__init__.py" for file in _list_package_data(path.parent)]
    files = frozenset(path.relative_to(root) for path in [*sources, *data_files])
    return ImportClosure(files, frozenset(external_modules - sys.stdlib_module_names))
