"""What the source imports and what pyproject.toml declares are the same libraries."""

import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
IMPORT = re.compile(r'^ *from (\w+)[\w.]* import |^ *import (\w+)|import_extra\("(\w+)', re.M)
# Loaded for us by loky, uvicorn, Dask and PyTorch's exporter, none of which requires them.
INDIRECT = {"psutil", "httptools", "cryptography", "onnxscript"}


def library(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_import_is_declared_and_every_dependency_is_used():
    source = "\n".join(file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py"))
    modules = set(map("".join, IMPORT.findall(source))) - sys.stdlib_module_names - {"offloom"}
    providers = metadata.packages_distributions()
    imported = {library(providers.get(module, [module])[0]) for module in modules}
    extras = PROJECT["optional-dependencies"]
    declared = {*PROJECT["dependencies"]}.union(*map(extras.get, extras.keys() - {"dev", "bench"}))
    assert imported | INDIRECT == set(map(library, declared))
