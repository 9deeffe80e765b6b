"""Field types, and the base schemas of instances and stored plans."""

import math
import numbers
import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import CoreSchema

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike, instance_suffix, read_json, write_json
from offloom.core.io.validation_messages import explain
from offloom.core.limits import LARGEST, MAX_EXTRA_DEPTH, MAX_NAME_LENGTH, MAX_SEED, SMALLEST

FORMAT_VERSION = 2

NumberT = TypeVar("NumberT")
ArraysT = TypeVar("ArraysT", bound=tuple)


def _whole(value: Any) -> Any:
    """Let 3.0 and NumPy's integers through as 3."""
    if type(value) is int or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return value


def _known_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"format version {version} is newer than this offloom reads ({FORMAT_VERSION}); "
            "upgrade offloom"
        )
    return version


def _both_ends(given: Any) -> Any:
    return (given, given) if isinstance(given, numbers.Number) else given


def _in_order(span: tuple[Any, Any]) -> tuple[Any, Any]:
    if span[0] > span[1]:
        raise ValueError(f"{list(span)} is reversed; write the lower end first")
    return span


def _plain_json(value: Any, depth: int = 0) -> Any:
    """A private copy of free-form data that is sure to be written back as it came."""
    if depth > MAX_EXTRA_DEPTH:
        raise ValueError(f"is nested more than {MAX_EXTRA_DEPTH} deep; flatten it")
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {_plain_json(key): _plain_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain_json(item, depth + 1) for item in value]
    if isinstance(value, str):
        return value.encode().decode()  # Refuses half a surrogate pair.
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise ValueError(f"holds {short_repr(value)}; use text, finite numbers, lists and objects")


_Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Real = Annotated[_Finite, Field(ge=-LARGEST, le=LARGEST)]
NonNegative = Annotated[_Finite, Field(ge=0, le=LARGEST)]
Positive = Annotated[_Finite, Field(ge=SMALLEST, le=LARGEST)]
Probability = Annotated[_Finite, Field(ge=0, le=1)]
Point = tuple[Real, Real]
Flag = Annotated[bool, Field(strict=True)]
Name = Annotated[str, Field(strict=True, min_length=1, max_length=MAX_NAME_LENGTH)]
Extra = Annotated[Any, AfterValidator(_plain_json), WithJsonSchema({})]
Span = Annotated[tuple[NumberT, NumberT], BeforeValidator(_both_ends), AfterValidator(_in_order)]
"""The ends of a generator's uniform draw. One number stands for both."""


def whole(least: int, most: int) -> Any:
    """The metadata of a bounded integer: `Annotated[int, *whole(1, 100)]`."""
    return Field(strict=True, ge=least, le=most), BeforeValidator(_whole)


Index = Annotated[int, *whole(0, 10**9)]
Count = Annotated[int, *whole(1, 10**9)]
Seed = Annotated[int, *whole(0, MAX_SEED)]
Version = Annotated[Count, AfterValidator(_known_version)]


def _failing_fast(schema: Any) -> Any:
    """Stop at a list's first bad entry: errors for a million more would only fill memory."""
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "tuple", "dict"):
            schema["fail_fast"] = True
        for key, part in schema.items():
            if key != "default":
                _failing_fast(part)
    return schema


class Schema(BaseModel):
    """Frozen data that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        serialize_by_alias=True,
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return _failing_fast(handler(source))

    @classmethod
    def parse(cls, data: Mapping[str, Any]) -> Self:
        """Validate `data`, or raise one `InputError` that names the field and the fix."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InputError(explain(cls, error)) from None


class Record(Schema):
    """An object in an instance file."""

    extra: Extra = None


class Instance(Record, Generic[ArraysT]):
    """A validated instance. A subclass narrows `problem` to its name and may define `pack`."""

    # A slot, unlike a cached property, is not carried into a changed copy.
    __slots__ = ("_arrays", "_migrated")

    VERSION_1_FIELDS: ClassVar[Mapping[str, Any]] = {}
    """What keeps the meaning of a version 1 file: top-level values, and the fields of objects."""

    problem: str
    version: Version = FORMAT_VERSION

    @classmethod
    def parse(cls, data: Mapping[str, Any]) -> Self:
        """Validate `data`. A document of version 1 is migrated, and keeps its meaning."""
        if not isinstance(data, Mapping) or data.get("version") != 1 or data["version"] is True:
            return super().parse(data)
        kept = {**cls.VERSION_1_FIELDS, **data}
        for key, fields in cls.VERSION_1_FIELDS.items():
            if isinstance(fields, Mapping) and isinstance(kept[key], Mapping):
                kept[key] = {**fields, **kept[key]}
        instance = super().parse(kept | {"version": FORMAT_VERSION})
        object.__setattr__(instance, "_migrated", True)
        return instance

    @property
    def migrated(self) -> bool:
        """Whether this was read from a document of version 1."""
        try:  # Several times quicker than hasattr, which goes on to pydantic's lookup.
            return object.__getattribute__(self, "_migrated")
        except AttributeError:
            return False

    @classmethod
    def load(cls, source: "Self | Mapping[str, Any] | PathLike") -> Self:
        """An instance of this problem, from itself, its dict or its path."""
        if isinstance(source, cls):
            return source
        if not isinstance(source, str | os.PathLike):
            return cls.parse(source.to_dict() if isinstance(source, Instance) else source)
        document = read_json(source)
        with prefix_errors(source):
            return cls.parse(document)

    def pack(self) -> ArraysT:
        """The instance as a named tuple of arrays and numbers, for kernels; empty without any."""
        return cast(ArraysT, ())

    @property
    def arrays(self) -> ArraysT:
        """The packed, read-only form, made on first use."""
        try:
            return object.__getattribute__(self, "_arrays")
        except AttributeError:
            return self.packed_as(self.pack()).arrays

    def packed_as(self, arrays: ArraysT) -> Self:
        """Adopt `arrays`, which must equal what `pack` gives."""
        object.__setattr__(self, "_arrays", read_only(arrays))
        return self

    def to_dict(self) -> dict[str, Any]:
        """The instance as its file holds it, without the fields that were left unset."""
        given = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        return {"problem": self.problem, "version": self.version, **given}

    def save(self, path: PathLike) -> None:
        """Write the instance as JSON. Raises `InputError` for another suffix or a bad place."""
        instance_suffix(path)
        write_json(path, self.to_dict())


class PlanFile(Record):
    """What every stored plan holds. Its metrics are never trusted: `check` recomputes them."""

    problem: str | None = None
    version: Version = FORMAT_VERSION
    method: str = "unknown"
    metrics: Extra = None
    notices: tuple[str, ...] = ()


def read_only(arrays: ArraysT) -> ArraysT:
    """Lock every array in a tuple, nested ones too, and give the tuple back."""
    for item in arrays:
        if isinstance(item, np.ndarray):
            item.setflags(write=False)
        elif isinstance(item, tuple):
            read_only(item)
    return arrays
