"""The errors offloom raises, and the checks that word them."""

import difflib
import importlib
import reprlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

_MOST_NAMES_LISTED = 16
_MOST_NAMES_SEARCHED = 20_000
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60
_SHORT.maxlevel = 2


class OffloomError(Exception):
    """The base of every error that offloom raises on purpose."""


class InputError(OffloomError, ValueError):
    """Refused input. The message names the file, the field and the fix."""


class MissingExtraError(InputError, ImportError):
    """The request needs an optional dependency that is not installed."""


class NoPlanError(OffloomError):
    """A method found no valid plan."""


class InvalidPlanError(NoPlanError):
    """A well-formed plan breaks hard constraints."""

    def __init__(self, violations: Sequence[str]) -> None:
        super().__init__(violations)
        self.violations = list(violations)

    def __str__(self) -> str:
        more = len(self.violations) - 1
        return f"invalid plan: {self.violations[0]}" + (f" (and {more} more)" if more else "")


def short_repr(value: object) -> str:
    """A user's value, quoted and cut short for a message."""
    return _SHORT.repr(value)


def suggestion(name: object, known: Collection[str]) -> str:
    """The fix for a name that is not among `known`."""
    names = list(known)
    by_lower = {other.lower(): other for other in names[:_MOST_NAMES_SEARCHED]}
    if nearest := difflib.get_close_matches(str(name)[:200].lower(), by_lower, n=1):
        return f"did you mean {short_repr(by_lower[nearest[0]])}?"
    if not names:
        return "there are none to choose from"
    listed = ", ".join(map(short_repr, names[:_MOST_NAMES_LISTED]))
    return f"use one of {listed}" + (", ..." if len(names) > _MOST_NAMES_LISTED else "")


def require_known(name: object, known: Collection[str], field: str) -> None:
    """Refuse a `name` that is not among `known` in this `field`, and suggest the nearest."""
    if not isinstance(name, str) or name not in known:
        raise InputError(f"{field}: {short_repr(name)} is unknown; {suggestion(name, known)}")


def index_ids(ids: Iterable[str], field: str) -> dict[str, int]:
    """Each id's place in the list called `field`, refusing one that repeats."""
    places: dict[str, int] = {}
    for place, name in enumerate(ids):
        if places.setdefault(name, place) != place:
            raise InputError(
                f"{field}[{place}].id: {short_repr(name)} is also the id of "
                f"{field}[{places[name]}]; give each its own id"
            )
    return places


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Put `source`, usually a file, in front of any refusal raised inside."""
    try:
        yield
    except MissingExtraError:
        raise
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in offloom\'s folder, run: pip install ".[{extra}]"'
        ) from None
