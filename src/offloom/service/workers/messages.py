"""Requests and answers, as they cross the private socket between the server and a worker."""

import marshal
import struct
from typing import Any, BinaryIO, NamedTuple

SIZES = struct.Struct("<QQ")
"""A frame starts with the sizes of its fields and of its body."""


class WorkRequest(NamedTuple):
    """What a worker is asked to do. `action` is "plan" or "check", and `body` is unparsed."""

    body: bytes | bytearray
    action: str
    method: str
    options: dict[str, Any]


class Answer(NamedTuple):
    """A worker's response, with what the server needs for its headers and metrics."""

    body: bytes
    status: int
    problem: str = ""
    method: str = ""
    missed_deadlines: int = 0
    retiring: bool = False
    """The worker has grown, and wants no further job."""


def frame(message: WorkRequest | Answer) -> list[bytes | bytearray]:
    """The pieces to send. The body may be large, so it is not copied."""
    fields = marshal.dumps(message[1:])
    return [SIZES.pack(len(fields), len(message.body)) + fields, message.body]


def read_request(stream: BinaryIO) -> WorkRequest | None:
    """The next job, or None once the server has hung up."""
    if len(sizes := stream.read(SIZES.size)) < SIZES.size:
        return None
    fields_size, body_size = SIZES.unpack(sizes)
    fields, body = stream.read(fields_size), stream.read(body_size)
    whole = (len(fields), len(body)) == (fields_size, body_size)
    return WorkRequest(body, *marshal.loads(fields)) if whole else None


def whole_answer(received: bytearray) -> Answer | None:
    """The answer in `received`, if all of it has come."""
    if len(received) < SIZES.size:
        return None
    fields_size, body_size = SIZES.unpack_from(received)
    body_at = SIZES.size + fields_size
    if len(received) < body_at + body_size:
        return None
    return Answer(bytes(received[body_at:]), *marshal.loads(received[SIZES.size : body_at]))
