"""What the operator chooses when starting the service."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from offloom.core.errors import InputError, short_repr
from offloom.core.io.files import read_bytes
from offloom.core.limits import MAX_FILE_BYTES
from offloom.core.schema import Name, Positive, Schema, whole

TOKEN_VARIABLE = "OFFLOOM_TOKEN"

_TOKEN = re.compile(rb"[!-~]{1,4096}")
_RUN_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_BODIES_HELD = 16


class Settings(Schema):
    """The options of `offloom serve`, and the limits that follow from them."""

    host: Name
    port: Annotated[int, *whole(0, 65_535)]
    workers: Annotated[int, *whole(1, 1_024)]
    queue: Annotated[int, *whole(0, 100_000)]
    time_cap_s: Annotated[Positive, Field(ge=0.1, le=86_400)]
    max_body_mib: Annotated[int, *whole(1, MAX_FILE_BYTES >> 20)]
    max_memory_mib: Annotated[int, *whole(64, 2**24)]
    runs: dict[str, str]
    """Each trained run's folder, by the name that requests use."""

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mib << 20

    @property
    def max_held_bytes(self) -> int:
        """The limit on all bodies together, whether arriving, waiting or being solved."""
        return _BODIES_HELD * self.max_body_bytes

    @property
    def longest_time_limit_s(self) -> float:
        """A search overruns its limit a little, and its plan must still beat the cap."""
        return round(0.9 * self.time_cap_s, 6)

    @property
    def longest_wait_s(self) -> float:
        """Without this, a long queue would start every job too late to finish."""
        return self.time_cap_s / 2


def read_token(file: Path | None) -> bytes | None:
    """The bearer token. It is never an argument, which other users of the machine could read."""
    if file:
        token = read_bytes(file, 2**20)
    elif TOKEN_VARIABLE in os.environ:
        token = os.environb[TOKEN_VARIABLE.encode()]
    else:
        return None
    if not _TOKEN.fullmatch(token.strip()):
        raise InputError(
            f"{file or TOKEN_VARIABLE}: holds no usable token; write one word in ASCII, "
            "such as the output of `openssl rand -hex 32`"
        )
    return token.strip()


def name_runs(given: Iterable[str]) -> dict[str, str]:
    """Training runs' folders by name, from `NAME=DIR`, or from `DIR` under its own name."""
    runs: dict[str, str] = {}
    for text in given:
        name, equals, folder = text.partition("=")
        if not equals or "/" in name:
            name, folder = Path(os.path.abspath(text)).name, text  # noqa: PTH100 (keeps links)
        if not _RUN_NAME.fullmatch(name):
            raise InputError(
                f"--run: {short_repr(name)} cannot name a method; write NAME=DIR, with a name of "
                "letters, digits, dots and dashes"
            )
        if name.lower() in runs:
            raise InputError(
                f"--run: two runs are called {short_repr(name)}; write NAME=DIR for one"
            )
        runs[name.lower()] = folder
    return runs
