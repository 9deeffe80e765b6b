"""A file's bytes as text."""

import logging
import re
from pathlib import Path

import chardet

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading.options import Source

_log = logging.getLogger(__name__)

# Among more code pages, a table's few accents are too little to choose by.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding=["'](?!utf)([\w-]+)""", re.I)
_SIGNS = "\xa0°µ²€§«»\u2013\u2014\u2018\u2019\u201c\u201d\u201e\u2026"
_WORD = re.compile(rf"[^\0-@\[-`{{-\x7f{_SIGNS}]+")
# A word whose letters the Latin code pages share; or Nordic, French, Spanish, Italian, Portuguese.
_WESTERN_WORD = re.compile(
    r"""(?!.*[^a-z]{3}|[^a-z]{2}$) ( [a-záâäçéëíîóôöúüß]+ | [a-zäöåæøé]+
    | [a-zàâçéèêëîïôœùûü]+ | ([a-záéíóúü]|ñ(?=[aeiouáéíóú])|[àèìòù]$)+
    | ([a-záàâãçéêíóôúºª]|õe)+ )
    | [£±\xd7·©®] | [a-z]*m³""",
    re.VERBOSE,
)
_SOLOMON = re.compile(r"CUST\s+NO\.\s+XCOORD\.")
_OTHER_FORMATS = {
    ".onnx": "an ONNX model",
    ".mat": "a MATLAB file",
    ".npz": "a NumPy archive",
    ".xls": "a workbook in Excel's old format",
    ".ods": "an OpenDocument workbook",
}


def decode(source: Source, content: bytes, wanted: str) -> str:
    """The text of a file that is not empty. `wanted` says what belongs in this file's place."""
    path = source.path
    if Path(path).suffix.lower() in _OTHER_FORMATS and b"\0" in content and content[0] != 0xFF:
        raise not_wanted(source, wanted)  # Text is also exported as .xls, some of it in UTF-16.
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    encoding, assumed = found["encoding"] or "", False
    if not encoding.lower().startswith("utf") and not (encoding and content.isascii()):
        declared = _XML_ENCODING.match(content)
        stated = source.setting("encoding") or (declared and declared[1].decode())
        if not stated and not encoding:
            raise not_wanted(source, wanted)
        encoding, assumed = stated or encoding, not stated
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(
            f"{path}: the encoding {short_repr(encoding)} is unknown; set --encoding, as to cp1251"
        ) from None
    except UnicodeError:
        raise InputError(
            f"{path}: is not text in {encoding}; name its encoding, as in --encoding cp1251, "
            f"or give {wanted}"
        ) from None
    if not text.strip():
        raise InputError(f"{path}: is empty; give {wanted}")
    if _SOLOMON.search(text, 0, 2000):
        raise InputError(f"{path}: is a Solomon vehicle-routing file; give {wanted}")
    if assumed:
        _require_western(source, text)
    return text


def not_wanted(source: Source, wanted: str) -> InputError:
    """The refusal of a file that is not text."""
    if kind := _OTHER_FORMATS.get(Path(source.path).suffix.lower()):
        return InputError(f"{source.path}: is {kind}; give {wanted}")
    return InputError(f"{source.path}: is not text in a known --encoding; give {wanted}")


def _require_western(source: Source, text: str) -> None:
    """Any bytes are valid Windows-1252, so only its words can show that a file is not."""
    words = [word for word in dict.fromkeys(_WORD.findall(text)) if not word.isascii()]
    for word in words:
        if len(word) > 200 or not _WESTERN_WORD.fullmatch(word.lower()):
            raise InputError(
                f"{source.path}: is not in UTF-8, and in Windows-1252 it would "
                f"say {short_repr(word)}; "
                "name its encoding, as in --encoding cp1251 (Cyrillic), cp1250 (Central European) "
                "or cp1252 (Western)"
            )
    if words:
        _log.warning(
            "%s: is taken as Windows-1252, in which it says %s; see --encoding",
            *(source.path, short_repr(words)),
        )
