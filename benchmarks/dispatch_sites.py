"""Public sites as `offloom import dispatch` reads them, at several sizes and in several uses."""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import offloom
from offloom.dispatch import import_tables

PUBLIC_SITES = Path(__file__).parents[2] / "shared" / "data" / "sites"
SOLOMON = "C101", "R101", "RC201"
_UNIT_M = 10  # Solomon's files have no units, and their vehicles cover one unit in one.
_VEHICLES = 25

USES = {
    "The defaults": {},
    "One executor for a task": {"max_executors": 1},
    "Success 0.45": {"success": 0.45},
    "A range of 200 m": {"range_m": 200},
    "Stated costs": {"launch_cost": 0.3, "cost_per_m": 0.001},
    "Five rounds on a stock of 2": {"rounds_left": 5, "capacity": 2},
}


def _solomon_tables(name: str, folder: Path) -> tuple[Path, Path]:
    """The customers as tasks, with their demands and due dates, and vehicles at the depot."""
    depot, *customers = np.loadtxt(PUBLIC_SITES / f"solomon-{name}.txt", skiprows=9)
    tables = {
        "tasks": [
            ("x_m", "y_m", "weight", "deadline_s"),
            *((*_UNIT_M * row[1:3], row[3], row[5]) for row in customers),
        ],
        "executors": [("x_m", "y_m", "speed_mps"), *[(*_UNIT_M * depot[1:3], _UNIT_M)] * _VEHICLES],
    }
    for table, rows in tables.items():
        with (folder / f"{name}-{table}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder / f"{name}-tasks.csv", folder / f"{name}-executors.csv"


def sites() -> Iterator[tuple[str, dict]]:
    """Each use of each site: whole, with a fifth of its fleet, and with a tenth of its tasks."""
    with tempfile.TemporaryDirectory() as folder:
        melbourne = [PUBLIC_SITES / f"eua-melbcbd-{name}.csv" for name in ("users", "servers")]
        for tables in (melbourne, *(_solomon_tables(name, Path(folder)) for name in SOLOMON)):
            for use, options in USES.items():
                whole = import_tables(*tables, **options).to_dict()
                yield use, whole
                yield use, whole | {"executors": whole["executors"][::5]}
                yield use, whole | {"tasks": whole["tasks"][::10]}


def net_weight(site: dict, method: str | Path) -> float:
    """What a method nets in all of a site's rounds, among which its tasks are dealt out."""
    rounds, earned = site.get("rounds_left", 1), 0.0
    fleet = [dict(executor) for executor in site["executors"]]
    for played in range(rounds):
        now = {"executors": fleet, "tasks": site["tasks"][played::rounds]}
        plan = offloom.plan(site | now | {"rounds_left": rounds - played}, method)
        earned += plan.metrics["net_weight"]
        for i in plan.chains[:, 0]:
            fleet[i]["stock"] = plan.instance.arrays.stock[i] - 1
    return earned
