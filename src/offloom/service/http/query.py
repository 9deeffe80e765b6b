"""The query string, read as the command line reads its options."""

import re
from typing import Any
from urllib.parse import parse_qsl

from offloom.core.errors import InputError, short_repr

_WHOLE = re.compile(r"[+-]?[0-9]{1,30}")
_REAL = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_FLAGS = {"true": True, "false": False}


def read_query(query: bytes) -> dict[str, str]:
    """The query's values by option name. Raises `InputError` if a name repeats."""
    pairs: dict[str, str] = {}
    for key, text in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        name = key.replace("-", "_")
        if name in pairs:
            raise InputError(f"the key {short_repr(key)} appears twice in the query; keep one")
        pairs[name] = text
    return pairs


def option_value(name: str, text: str) -> Any:
    """A number or a flag where `text` is one. The method's own schema judges it."""
    if _WHOLE.fullmatch(text) and name != "time_limit_s":
        return int(text)
    if text.isascii() and _REAL.fullmatch(text):
        return float(text)
    return _FLAGS.get(text.lower(), text)
