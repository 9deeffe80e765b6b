"""Digests of the source that a result depends on, found by following imports."""

import functools
import logging
import re
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path

from offloom.core.digests import digest, instructions
from offloom.core.io.files import LOADED_AT

_PRESENTATION = frozenset({"plot", "figures", "output", "views"})
"""Modules and packages of these names only show results, wherever in offloom they lie."""
INSTALLED = frozenset({"site-packages", "dist-packages"})
_IMPORT = re.compile(
    r"^[ \t]*(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w., ]+))", re.MULTILINE
)


def source_digests(*modules: str, verbatim: bool = False) -> dict[str, str]:
    """A digest of each of these modules and of all that they import, by the module's name.

    Installed libraries, plots and reports are left out. So are comments, docstrings and layout,
    unless `verbatim`, which is much quicker.
    """
    digests: dict[str, str] = {}
    reached = list(modules)
    for module in reached:
        if module in digests or not (file := _file_of(module)):
            continue
        text = file.read_text(encoding="utf-8")
        digests[module] = digest(text) if verbatim else _compiled_digest(text)
        if LOADED_AT < file.stat().st_mtime <= time.time():
            # This process may run either version, so its work must match no other's.
            digests[module] = digest([digests[module], LOADED_AT])
            _warn_of_edit(file)
        package = module.rpartition(".")[0]
        if file.stem == "__init__":
            package, stub = module, file.with_suffix(".pyi")
            text += f"\n{stub.read_text(encoding='utf-8')}" if stub.exists() else ""
        reached.extend(_imports(text, package))
    return dict(sorted(digests.items()))


@functools.cache
def _warn_of_edit(file: Path) -> None:
    logging.getLogger(__name__).warning(
        "%s was edited after this program loaded offloom; restart it to use the edit.", file
    )


@functools.cache
def _compiled_digest(text: str) -> str:
    try:
        return digest(instructions(compile(text, "", "exec", dont_inherit=True, optimize=2)))
    except SyntaxError:  # Python reports it, if the module is ever imported.
        return digest(text)


def _imports(text: str, package: str) -> Iterator[str]:
    for source, members, plain in _IMPORT.findall(text):
        if plain:
            yield from (name.split()[0] for name in plain.split(",") if name.strip())
            continue
        module = resolve_name(source, package) if package else source
        for member in re.sub(r"#.*| as \w+|[(),]", " ", members).split():
            yield f"{module}.{member}" if _path_of(f"{module}.{member}") else module


def _file_of(module: str) -> Path | None:
    top, *inner = module.split(".")
    return None if top == "offloom" and _PRESENTATION.intersection(inner) else _path_of(module)


@functools.cache
def _path_of(module: str) -> Path | None:
    """The source of a module of offloom or of the user's own. Nothing is imported."""
    top, *inner = module.split(".")
    if inner:
        parent = _path_of(module.rpartition(".")[0])
        if not parent or parent.stem != "__init__":
            return None
        files = parent.parent / inner[-1] / "__init__.py", parent.with_name(f"{inner[-1]}.py")
        return next(filter(Path.is_file, files), None)
    spec = None if top in ("", "__main__", *sys.stdlib_module_names) else find_spec(top)
    file = Path(spec.origin or "") if spec else Path()
    own = top == "offloom" or not INSTALLED.intersection(file.parts)
    return file if own and file.suffix == ".py" else None
