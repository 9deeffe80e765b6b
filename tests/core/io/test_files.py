import json

import pytest

import offloom
from offloom.core.io import files


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"problem": "dispatch",\n "tasks": [}', "line 2, column 12: not valid JSON"),
        (b"", "line 1, column 1: not valid JSON"),
        (b"[1]", "the top level must be an object"),
        (b'{"a": 1, "a": 2}', "the key 'a' appears twice"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"a": ' + b"9" * 5000 + b"}", "thousands of digits"),
        (b"\x89PNG\r\n\x1a\n\xff", "is not JSON text"),
        (b"{}", "problem: is missing"),
        (b'{"problem": ["dispatch"]}', r"problem: \['dispatch'\] is unknown"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_broken_json_is_refused_with_its_file(content, message, tmp_path):
    (tmp_path / "site.json").write_bytes(content)
    with pytest.raises(offloom.InputError, match=rf"site\.json: .*{message}"):
        offloom.load(tmp_path / "site.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(encoding, tmp_path):
    (tmp_path / "a.json").write_text('{"id": "café"}', encoding)
    assert files.read_json(tmp_path / "a.json") == {"id": "café"}


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(bytes(2**20 + 1))
    with pytest.raises(offloom.InputError, match="limit of 1 MiB"):
        files.read_bytes(tmp_path / "big", 2**20)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(fault, tmp_path):
    target = tmp_path / "plan.json"
    target.write_text("old")

    def write_half():
        with files.replacing(target) as scratch:
            scratch.write_text("half")
            raise fault

    with pytest.raises((KeyboardInterrupt, offloom.InputError)):
        write_half()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("plan.json", "old")]


def test_written_json_reads_back():
    document = {"a": [{"b": 1.5}, {"c": None}], "d": [], "e": {'"': "\n"}}
    assert json.loads(files.json_text(document)) == document
