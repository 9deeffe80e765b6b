import re
import shlex
from pathlib import Path

import pytest

from offloom import InputError
from offloom.core.io.reading.options import OPTIONS


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parents[1] / "cases"


@pytest.fixture
def write(tmp_path):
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
