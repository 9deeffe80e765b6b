import importlib
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import offloom
from offloom import InputError
from offloom.core.io.reading.options import OPTIONS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def _every_module_imported():
    for module in pkgutil.walk_packages(offloom.__path__, "offloom."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)


@pytest.fixture
def monkeypatch(_every_module_imported, monkeypatch):
    """A module first imported during a patch would keep the stand-in for all later tests."""
    return monkeypatch


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data files that lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data files are not beside the checkout, in ../shared/data")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Run the command line in an empty folder, as a user would."""

    def run(*arguments):
        command = [sys.executable, "-m", "offloom", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run


@pytest.fixture(scope="session")
def cases():
    """The folder of sample input files."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a temporary file, and return its path."""

    def path_of(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return path_of


@pytest.fixture
def following():
    """Run an import that must be refused, and then again with an option that its message offers."""
    keywords = {flag: name for name, (flag, *_) in OPTIONS.items()}

    def run(importer, offer):
        with pytest.raises(InputError, match=re.escape(offer)):
            importer()
        words, options = shlex.split(offer), {}
        for flag, value in zip(words[::2], words[1::2], strict=True):
            options.setdefault(keywords[flag], []).append(value)
        return importer(**options)

    return run
