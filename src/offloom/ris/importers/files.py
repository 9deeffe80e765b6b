"""Instances from a `.mat` or `.npz` file of channels."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike
from offloom.core.io.reading.options import ReadOptions
from offloom.ris.importers.channels import AXES, ImportSettings, Tasks, checked_channels, find_tasks
from offloom.ris.importers.layout import find_channels
from offloom.ris.importers.matlab import MOST_VALUES
from offloom.ris.importers.variables import (
    Variables,
    list_variables,
    scan_variables,
    unpacking_advice,
)
from offloom.ris.schema import RisInstance

_log = logging.getLogger(__name__)

_NO_DIRECT_PATH = "none"
_PLAUSIBLE_SNR_DB = (-30, 70)
_USER_VALUES = 32
"""In an instance, a user takes as much memory as this many values of a channel."""


def import_channels(
    path: PathLike, *, draw: int | None = None, tasks: Tasks = None, **options: Any
) -> RisInstance:
    """Build an instance from one draw of the channels in a file.

    Parameters
    ----------
    path
        A `.mat` or `.npz` file.
    draw
        Which draw to take, counted from 0. The default is the first.
    tasks
        As for `from_arrays`.
    **options
        `direct`, `to_surface` and `surface_to_bs` each name a variable, as in
        `"H:cell,antenna:conj"`, and `direct` may be `"none"`. The rest are those of `from_arrays`.

    Returns
    -------
    RisInstance

    Raises
    ------
    InputError
        If the file, a name or an option is wrong, or the axes are ambiguous. Without the three
        names, the message lists the file's variables.

    Examples
    --------
    >>> from offloom.ris import import_channels
    >>> names = {"direct": "Hd", "to_surface": "Hr", "surface_to_bs": "G"}
    >>> radio = {"noise_w": 1e-9, "surface_noise_w": 1.5e-9, "surface_power_max_w": 0.01}
    >>> import_channels("examples/ris/channels.npz", draw=1, **names, **radio).ids[0]
    'u1'
    """
    file = _ChannelFile(path, options)
    draws = file.draws
    if draw is None and draws > 1:
        _log.warning("The file holds %d draws; this is draw 0.", draws)
    chosen = 0 if draw is None else draw
    if not isinstance(chosen, int | np.integer) or not 0 <= chosen < draws:
        raise InputError(f"{path}: draw: {short_repr(draw)} is not there; use 0 to {draws - 1}")
    [instance] = file.instances([chosen], tasks)
    _describe(instance)
    return instance


def import_channel_set(path: PathLike, *, tasks: Tasks = None, **options: Any) -> list[RisInstance]:
    """Build an instance for each draw of the channels in a file, all with the same tasks.

    Parameters
    ----------
    path, tasks, **options
        As for `import_channels`.

    Returns
    -------
    list of RisInstance

    Raises
    ------
    InputError
        As `import_channels` does, or if the instances would take too much memory.

    Examples
    --------
    >>> from offloom.ris import import_channel_set
    >>> names = {"direct": "Hd", "to_surface": "Hr", "surface_to_bs": "G"}
    >>> radio = {"noise_w": 1e-9, "surface_noise_w": 1.5e-9, "surface_power_max_w": 0.01}
    >>> draws = import_channel_set("examples/ris/channels.npz", **names, **radio)
    >>> draws[0].ids == draws[1].ids
    True
    """
    file = _ChannelFile(path, options)
    channels, draws, users = file.channels, file.draws, file.channels["to_surface"].shape[1]
    most = MOST_VALUES // (sum(x[0].size for x in channels.values()) + _USER_VALUES * (users + 1))
    if draws > max(most, 1):
        raise InputError(
            f"{path}: {draws:,} draws of this size take too much memory as instances; "
            f"save at most {most:,}, or import one at a time"
        )
    return file.instances(range(draws), tasks)


class _ChannelFile:
    """A file's channels, each with its draws first, and the options of the import."""

    def __init__(self, path: PathLike, options: dict[str, Any]) -> None:
        self.path, self.reading = path, ReadOptions.take(options)
        variables = scan_variables(path)
        mappings = {channel: options.pop(channel, None) for channel in AXES}
        with prefix_errors(path):
            if missing := [channel for channel, mapping in mappings.items() if mapping is None]:
                raise InputError(f"holds {list_variables(variables)}; {_hint(variables, missing)}")
            if mappings["direct"] == _NO_DIRECT_PATH:
                del mappings["direct"]
            self.channels = find_channels(variables, mappings)
        self.draws = max(map(len, self.channels.values()))
        self.setup = ImportSettings.given(options)

    def instances(self, draws: Sequence[int], tasks: Tasks) -> list[RisInstance]:
        """An instance for each of these draws. A channel with one draw serves in all."""
        with prefix_errors(self.path):
            picked = ({n: x[at % len(x)] for n, x in self.channels.items()} for at in draws)
            planes = [checked_channels(*map(each.get, AXES)) for each in picked]
        rows = find_tasks(tasks, len(planes[0][0]), self.setup, self.reading)
        with prefix_errors(self.path):
            return [self.setup.instance(rows, *each) for each in planes]


def _hint(variables: Variables, missing: list[str]) -> str:
    if any(map(np.iscomplexobj, variables.values())):
        example = f"--{missing[0].replace('_', '-')} NAME:{','.join(AXES[missing[0]])}"
        return f"say which is {', which is '.join(missing)}, as in {example}"
    no_channels = "none is a complex array, so it has no channels to and from a surface"
    return unpacking_advice(variables) or no_channels


def _describe(instance: RisInstance) -> None:
    """Each link's signal-to-noise ratio at full power, which shows a wrong scale at a glance."""
    arrays, site = instance.arrays, instance.arrays.site
    direct, near, onward = (np.mean(abs(channel) ** 2, axis=1) for channel in arrays.channels())
    power_w = arrays.users["power_max_w"]
    with np.errstate(divide="ignore", invalid="ignore"):
        direct_db = 10 * np.log10(power_w * direct / site.noise_w)
        near_db = 10 * np.log10(np.where(near > 0, power_w * near / site.surface_noise_w, 0))
        onward_db = 10 * np.log10(site.surface_power_max_w * onward.mean() / site.noise_w)
    _log.info("Read %d users, %d antennas and %d cells. SNR at full power:", *arrays.sizes)
    for user, at_station, at_surface in zip(instance.users, direct_db, near_db, strict=True):
        _log.info(
            "  %s (%s): %.1f dB at an antenna, directly; %.1f dB at a cell",
            *(user.id, user.sector, at_station, at_surface),
        )
    _log.info("  the surface, unsteered: %.1f dB at an antenna", onward_db)
    # The path through the surface is no better than either of its hops.
    best_db = max(direct_db.max(), min(near_db.max(), onward_db))
    if not _PLAUSIBLE_SNR_DB[0] <= best_db <= _PLAUSIBLE_SNR_DB[1]:
        _log.warning(
            "The best path has an SNR of %.0f dB; check that the noise and the powers are on the "
            "scale of the channels.",
            best_db,
        )
