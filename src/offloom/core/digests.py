"""Short digests of data and of code, which are the same in every process."""

import hashlib
from types import CodeType
from typing import Any


def digest(value: Any) -> str:
    """A digest of bytes, or of plain data whose `repr` spells all of it out."""
    content = value if isinstance(value, bytes) else repr(value).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def instructions(code: Any) -> Any:
    """What a code object does, as plain data. File names and line numbers are left out."""
    if isinstance(code, frozenset):
        return sorted(map(repr, code))
    if not isinstance(code, CodeType):
        return code
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames
    constants = [*map(instructions, code.co_consts)]
    return digest(code.co_code), code.co_names, constants, arguments, code.co_exceptiontable
