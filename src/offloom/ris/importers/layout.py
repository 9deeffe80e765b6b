"""Which variable is which channel, and in what order its axes come.

A mapping reads `[FACTOR*]NAME[:AXIS,AXIS[,AXIS]][:conj]`, as in `H:cell,antenna:conj`.
"""

import itertools
import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from offloom.core.errors import InputError, prefix_errors, require_known, short_repr
from offloom.ris.importers.channels import AXES, first_mismatch
from offloom.ris.importers.variables import Variables, describe

_log = logging.getLogger(__name__)

_DRAW = "draw"
_CONJUGATE = "conj"


class _Reading(NamedTuple):
    """One way to take a variable."""

    label: str
    axes: tuple[str, ...]
    values: np.ndarray
    """With the draws first, and then the channel's own two axes."""


def find_channels(variables: Variables, mappings: Mapping[str, str]) -> dict[str, np.ndarray]:
    """Each mapped channel with its draws first, if the shapes allow exactly one reading."""
    options = {}
    for channel, mapping in mappings.items():
        with prefix_errors(channel):
            options[channel] = _readings(variables, channel, mapping)
    if not any(np.iscomplexobj(readings[0].values) for readings in options.values()):
        raise InputError(
            "the chosen variables are all real, so they hold no phases; "
            "give complex amplitudes, not power gains or rates"
        )
    choices = [dict(zip(options, c, strict=True)) for c in itertools.product(*options.values())]
    fitting = [choice for choice in choices if not _mismatch(choice)]
    if not fitting and len(choices) == 1:
        raise InputError(_mismatch(choices[0]))
    if len(fitting) != 1:
        named = "; ".join(f"{channel} is {each[0].label}" for channel, each in options.items())
        trouble = "the axes are ambiguous" if fitting else "no order of the axes fits"
        raise InputError(f"{named}: {trouble}; name each one's axes, as in H:cell,antenna")
    for channel, reading in fitting[0].items():
        _log.info("%s: %s, with the axes %s.", channel, reading.label, ", ".join(reading.axes))
    return {channel: reading.values for channel, reading in fitting[0].items()}


def _mismatch(choice: Mapping[str, _Reading]) -> str | None:
    sizes = {}
    for channel, reading in choice.items():
        draws, *rest = reading.values.shape
        own = dict(zip(AXES[channel], rest, strict=True))
        sizes[f"{channel}, {reading.label},"] = own | ({_DRAW: draws} if draws > 1 else {})
    return first_mismatch(sizes)


def _readings(variables: Variables, channel: str, mapping: str) -> list[_Reading]:
    if not isinstance(mapping, str):
        raise InputError(
            f"{short_repr(mapping)} is not a variable's name; for arrays, use from_arrays"
        )
    product, *notes = (part.strip() for part in mapping.split(":"))
    values = _product(variables, product)
    label = f"{product} ({describe(values)})"
    if _CONJUGATE in notes:
        notes.remove(_CONJUGATE)
        values, label = values.conj(), f"the conjugate of {label}"
    known = (_DRAW, *AXES[channel])
    named = tuple(axis.strip().lower().removesuffix("s") for n in notes for axis in n.split(","))
    for axis in named:
        require_known(axis, known, "axis")
    if named and (len(set(named)) < len(named) or not set(AXES[channel]) <= set(named)):
        raise InputError(
            f"name the axes {' and '.join(AXES[channel])} once each, in the file's order"
        )
    if len(named) != values.ndim:  # MATLAB adds and drops axes of length 1.
        values = values.squeeze()
    if values.ndim > len(named or known):
        raise InputError(f"{label} has {values.ndim} axes; name each as one of {', '.join(known)}")
    if named:
        orders = list(itertools.combinations(named, values.ndim))
    else:
        orders = list(itertools.permutations(known if values.ndim == 3 else known[1:], values.ndim))
    return [_Reading(label, axes, _arranged(values, axes, known)) for axes in orders]


def _arranged(values: np.ndarray, axes: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    absent = [axis for axis in wanted if axis not in axes]
    padded = values.reshape(values.shape + (1,) * len(absent))
    return padded.transpose([[*axes, *absent].index(axis) for axis in wanted])


def _product(variables: Variables, product: str) -> np.ndarray:
    """The last factor, scaled by the others, whose axes are its leading ones, as in MATLAB."""
    *scales, name = (factor.strip() for factor in product.split("*"))
    values = _variable(variables, name)
    for scale in scales:
        try:
            factor = np.array(float(scale))
        except ValueError:
            factor = _variable(variables, scale)
        shape = factor.shape + (1,) * (values.ndim - factor.ndim)
        if factor.size > 1 and (
            len(shape) > values.ndim
            or any(own not in (1, full) for own, full in zip(shape, values.shape, strict=True))
        ):
            raise InputError(
                f"{scale} ({describe(factor)}) cannot scale {name} ({describe(values)}); "
                "give it the same leading axes"
            )
        with np.errstate(all="ignore"):  # What is not finite is refused later, by its place.
            values = values * factor.reshape(shape if factor.size > 1 else ())
    return values


def _variable(variables: Variables, name: str) -> np.ndarray:
    require_known(name, variables, "variable")
    if isinstance(found := variables[name], str):
        raise InputError(f"{name} is {found}, and is not read; save it as a plain array of numbers")
    if not found.size:
        raise InputError(f"{name} is empty; choose a variable that holds a channel")
    return found
