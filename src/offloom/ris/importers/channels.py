"""An instance from NumPy arrays."""

import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offloom.core.errors import InputError, require_known
from offloom.core.io.files import PathLike
from offloom.core.io.reading.options import ReadOptions
from offloom.core.limits import LARGEST
from offloom.core.schema import Seed
from offloom.ris.arrays import USER, to_planes
from offloom.ris.scenarios.generator import Workload, draw_tasks, task_rows
from offloom.ris.schema import RisInstance, require_size

_log = logging.getLogger(__name__)

Tasks = PathLike | Sequence[Mapping[str, Any]] | None

AXES = {
    "direct": ("user", "antenna"),
    "to_surface": ("user", "cell"),
    "surface_to_bs": ("antenna", "cell"),
}
_REQUIRED = ("noise_w", "surface_noise_w", "surface_power_max_w")
_SITE_CONSTANTS = ("bandwidth_hz", "cpu_hz", "gpu_hz", "edge_kappa", "static_power_w", "efficiency")


class ImportSettings(Workload):
    """The constants of an import, and how tasks are drawn if none are given."""

    seed: Seed = 0
    transmit: tuple[str, ...] = ()
    """The ids of the users behind the surface."""

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> "ImportSettings":
        """Parse the options, requiring the three that set the scale, and log the defaults used."""
        setup = cls.parse(options)
        if missing := [name for name in _REQUIRED if name not in options]:
            raise InputError(
                f"{', '.join(missing)}: must be given, on the scale of the channels; if those are "
                "divided by the noise amplitude, noise_w is 1"
            )
        absent = [name for name in _SITE_CONSTANTS if name not in options]
        if used := ", ".join(f"{name} = {getattr(setup, name):g}" for name in absent):
            _log.warning("defaults used: %s", used)
        return setup


def from_arrays(
    direct: Any, to_surface: Any, surface_to_bs: Any, *, tasks: Tasks = None, **options: Any
) -> RisInstance:
    """Build an instance whose channels are h = d + H(θ ∘ g), with nothing conjugated.

    Parameters
    ----------
    direct
        d, complex amplitude gains of shape (users, antennas), or None for no direct paths.
    to_surface
        g, of shape (users, cells).
    surface_to_bs
        H, of shape (antennas, cells).
    tasks
        A table's path, or a list with a dict for each user in order. By default, tasks are drawn
        from the option `seed`, which is 0.
    **options
        `noise_w`, `surface_noise_w` and `surface_power_max_w` are required, in watts on the scale
        of the channels. `transmit` lists the ids of the users behind the surface. `columns`,
        `ignore_columns`, `time_unit`, `encoding` and `sheet` say how to read the table. The rest
        are the generator's constants.

    Returns
    -------
    RisInstance

    Raises
    ------
    InputError
        If the shapes disagree, a value is not finite, or a task or an option is wrong.

    Examples
    --------
    >>> radio = {"noise_w": 1e-9, "surface_noise_w": 1.5e-9, "surface_power_max_w": 0.01}
    >>> from_arrays(None, [[1e-3, 1e-3j]], [[1e-3, 1e-3]], **radio)
    <ris instance: 1 users, 1 antennas, 2 cells>
    """
    reading = ReadOptions.take(options)
    setup = ImportSettings.given(options)
    channels = checked_channels(direct, to_surface, surface_to_bs)
    return setup.instance(find_tasks(tasks, len(channels[0]), setup, reading), *channels)


def checked_channels(direct: Any, to_surface: Any, surface_to_bs: Any) -> list[np.ndarray]:
    """The three channels as planes."""
    given = {"surface_to_bs": surface_to_bs, "to_surface": to_surface}
    given |= {} if direct is None else {"direct": direct}
    found = {name: _matrix(name, values) for name, values in given.items()}
    sizes = {
        f"{name} of shape {x.shape}": dict(zip(AXES[name], x.shape, strict=True))
        for name, x in found.items()
    }
    if mismatch := first_mismatch(sizes):
        raise InputError(mismatch)
    users, (antennas, cells) = len(found["to_surface"]), found["surface_to_bs"].shape
    require_size(users, antennas, cells)
    return [to_planes(found.get(name, np.zeros((users, antennas)))) for name in AXES]


def first_mismatch(sizes: Mapping[str, Mapping[str, int]]) -> str | None:
    """A sentence about the first two arrays that disagree on the length of an axis."""
    for (first, ours), (second, theirs) in itertools.combinations(sizes.items(), 2):
        for axis in ours:
            if ours[axis] != theirs.get(axis, ours[axis]):
                return (
                    f"{first} has {ours[axis]} {axis}s, but {second} has {theirs[axis]}; "
                    "check the order of their axes"
                )
    return None


def _matrix(name: str, values: Any) -> np.ndarray:
    wanted = f"give a complex array of shape ({AXES[name][0]}s, {AXES[name][1]}s)"
    try:
        matrix = np.asarray(values, complex)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name}: is not an array of numbers; {wanted}") from None
    if matrix.ndim != 2:
        raise InputError(f"{name}: has shape {matrix.shape}; {wanted}")
    if len(bad := np.argwhere(~(abs(matrix) <= LARGEST))):
        row, column = bad[0]
        raise InputError(
            f"{name}: holds {matrix[row, column]} at {AXES[name][0]} {row}, {AXES[name][1]} "
            f"{column}, counted from 0; give finite amplitudes, below {LARGEST:g}"
        )
    return matrix


def find_tasks(
    tasks: Tasks, users: int, setup: ImportSettings, reading: ReadOptions
) -> list[dict[str, Any]]:
    """A row for each user: from a table, from dicts, or generated."""
    if tasks is None:
        drawn = np.zeros((1, users), USER)
        draw_tasks(np.random.default_rng(setup.seed), setup, drawn)
        rows = [{k: v for k, v in row.items() if k != "sector"} for row in task_rows(drawn[0])]
        _log.warning("No tasks were given, so they are generated, from seed %d.", setup.seed)
    elif unused := sorted(setup.model_fields_set & Workload.task_options()):
        raise InputError(f"{unused[0]}: shapes generated tasks, and tasks were given; remove it")
    elif isinstance(tasks, str | os.PathLike):
        from offloom.ris.importers.tasks import read_tasks

        rows = read_tasks(reading.for_file("tasks", tasks), users, setup.device())
    elif isinstance(tasks, list | tuple) and all(isinstance(task, Mapping) for task in tasks):
        rows = [{"id": f"u{place}", **task} for place, task in enumerate(tasks, 1)]
    else:
        raise InputError("tasks: give the path of a table, or a list with a dict for each user")
    if len(rows) != users:
        raise InputError(f"tasks: there are {len(rows)} for {users} users; give one for each")
    reading.finish()
    return _with_sectors(rows, setup.transmit)


def _with_sectors(rows: list[dict[str, Any]], transmit: Sequence[str]) -> list[dict[str, Any]]:
    by_id = {str(row["id"]): row for row in rows}
    for name in transmit:
        require_known(name, by_id, "transmit")
        if by_id[name].setdefault("sector", "transmit") != "transmit":
            raise InputError(
                f"transmit: the tasks put {name} in another sector; change one of them"
            )
    if not any("sector" in row for row in rows):
        _log.warning(
            "No sectors were given, so every user is on the station's side of the surface."
        )
    return [{"sector": "reflect", **row} for row in rows]
