"""Importing and drawing workflows, and forecasting on recorded tracks.

    python -m benchmarks.workflow_import [workflows] [dot] [tracks] [pictures] [forecasts]

`forecasts` reads the public tracks in ../shared/data/tracks.
"""

import json
import logging
import tempfile
from functools import partial
from pathlib import Path

import gpxpy
import numpy as np
import pydot

import offloom
from benchmarks.harness import duration, median_seconds, print_table, run_cli, run_sections, timed
from offloom.workflow import import_files, read_tracks
from offloom.workflow.importers.graphs.dot_syntax import parse_dot
from offloom.workflow.importers.tracks.noise import fitted_position_noise_m
from offloom.workflow.model.forecast import kalman_filter

PUBLIC_TRACKS = Path(__file__).parents[2] / "shared" / "data" / "tracks"
NODES = 16
BYTES = 5_000_000


def random_graph(count):
    """Each task's run time, and up to three parents among the hundred tasks before it."""
    rng = np.random.default_rng(0)
    parents = [
        [],
        *(sorted(set(rng.integers(max(k - 100, 0), k, 3).tolist())) for k in range(1, count)),
    ]
    return list(zip(rng.uniform(1, 20, count).round(2).tolist(), parents, strict=True))


def as_wfformat_1_4(graph):
    def file(link, task):
        return {"link": link, "name": f"f{task}", "sizeInBytes": BYTES}

    tasks = [
        {
            "name": f"t{k}",
            "runtimeInSeconds": seconds,
            "parents": [f"t{p}" for p in parents],
            "files": [file("output", k), *(file("input", p) for p in parents)],
        }
        for k, (seconds, parents) in enumerate(graph)
    ]
    return json.dumps({"schemaVersion": "1.4", "workflow": {"tasks": tasks}})


def as_wfformat_1_5(graph):
    tasks = [
        {
            "id": f"t{k}",
            "parents": [f"t{p}" for p in parents],
            "inputFiles": [f"f{p}" for p in parents],
            "outputFiles": [f"f{k}"],
        }
        for k, (_, parents) in enumerate(graph)
    ]
    files = [{"id": f"f{k}", "sizeInBytes": BYTES} for k in range(len(graph))]
    runs = [{"id": f"t{k}", "runtimeInSeconds": seconds} for k, (seconds, _) in enumerate(graph)]
    workflow = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}
    return json.dumps({"schemaVersion": "1.5", "workflow": workflow})


def as_dax(graph):
    use = f'<uses file="f{{}}" link="{{}}" size="{BYTES}"/>'.format
    lines = []
    for k, (seconds, parents) in enumerate(graph):
        uses = use(k, "output") + "".join(use(p, "input") for p in parents)
        refs = "".join(f'<parent ref="t{p}"/>' for p in parents)
        lines.append(
            f'<job id="t{k}" runtime="{seconds}">{uses}</job><child ref="t{k}">{refs}</child>'
        )
    return "\n".join(["<adag>", *lines, "</adag>"])


def as_dot(graph):
    lines = []
    for k, (seconds, parents) in enumerate(graph):
        lines += [
            f't{k} [runtime="{seconds}"]',
            *(f't{p} -> t{k} [size="{BYTES}"]' for p in parents),
        ]
    return "\n".join(["digraph {", *lines, "}"])


def scratch(text, name="input"):
    path = Path(FOLDER.name, name)
    path.write_text(text, encoding="utf-8")
    return path


def workflows():
    formats = {
        "WfFormat 1.4": as_wfformat_1_4,
        "WfFormat 1.5": as_wfformat_1_5,
        "DAX": as_dax,
        "DOT": as_dot,
    }
    instance = Path(FOLDER.name, "instance.json")
    rows = []
    for name, write in formats.items():
        small = median_seconds(
            partial(import_files, scratch(write(random_graph(100))), nodes=NODES)
        )
        path = scratch(write(random_graph(10_000)))
        large = timed(partial(import_files, path, nodes=NODES))[1]
        command = partial(run_cli, "import", "workflow", path, "--nodes", NODES, "--out", instance)
        rows.append([name, small, large, timed(command)[1]])
    # Every format gives the same graph, so one plan serves all. The small one compiles.
    offloom.plan(import_files(scratch(as_dot(random_graph(100))), nodes=NODES))
    planning = timed(partial(run_cli, "plan", instance, "--json"))[1]
    print_table(
        f"Workflows on {NODES} nodes",
        ["Format", "100 tasks", "10,000 tasks", "`offloom import`", "and `offloom plan`"],
        ([name, *map(duration, [*times, times[-1] + planning])] for name, *times in rows),
    )


def dot():
    text = as_dot(random_graph(300))
    ours = median_seconds(partial(parse_dot, text))
    theirs = timed(partial(pydot.graph_from_dot_data, text))[1]
    row = [duration(ours), duration(theirs)]
    print_table("Parsing 300 tasks in DOT", ["offloom", f"pydot {pydot.__version__}"], [row])


def track_texts(count):
    rows = [(k, 50 + 1e-5 * k, 8 + 1e-5 * k) for k in range(count)]
    stamps = np.datetime64("2026-03-08T12:00:00") + np.arange(count)
    point = '<trkpt lat="{1:.6f}" lon="{2:.6f}"><time>{3}Z</time></trkpt>\n'.format
    step = '<timestep time="{0}"><vehicle id="a" x="{0}.5" y="{2:.2f}"/></timestep>\n'.format
    points = "".join(point(*row, stamp) for row, stamp in zip(rows, stamps, strict=True))
    return {
        "TUM": "".join("{}.25 {:.5f} {:.5f} 0 0 0 0 1\n".format(*row) for row in rows),
        "CSV": "time_s,lat,lon\n" + "".join("{},{:.6f},{:.6f}\n".format(*row) for row in rows),
        "SUMO": f"<fcd-export>{''.join(step(*row) for row in rows)}</fcd-export>",
        "GPX": f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>",
    }


def tracks():
    small, large = track_texts(1000), track_texts(100_000)
    rows = [
        (
            name,
            median_seconds(partial(read_tracks, scratch(small[name]))),
            timed(partial(read_tracks, scratch(large[name])))[1],
        )
        for name in small
    ]
    peer = (
        median_seconds(partial(gpxpy.parse, small["GPX"])),
        timed(partial(gpxpy.parse, large["GPX"]))[1],
    )
    rows.append((f"GPX, parsed by gpxpy {gpxpy.__version__}", *peer))
    columns = ["Format", "1,000 readings", "100,000 readings"]
    print_table("Tracks", columns, ([name, *map(duration, times)] for name, *times in rows))


def forecast_errors_m(track, horizon_s):
    """Mean errors of holding, the default filter and the imported one, from up to 50 moments.

    Every forecast, and the fit of its noise, sees only the readings up to its moment.
    """
    time_s, position_m = track.time_s, track.position_m
    moments = np.flatnonzero(time_s <= time_s[-1] - horizon_s)[5:]
    ahead_s = np.arange(1, 21)[:, None] * horizon_s / 20
    for now in moments[:: 1 + len(moments) // 50]:
        past = time_s[: now + 1], position_m[: now + 1]
        truth_m = np.hstack(
            [np.interp(time_s[now] + ahead_s, time_s, axis) for axis in position_m.T]
        )
        forecasts_m = [position_m[now]]
        for noise in ({}, {"position_noise_m": fitted_position_noise_m(*past, horizon_s)}):
            position, velocity = kalman_filter(*past, **noise)
            forecasts_m.append(position[-1] + ahead_s * velocity[-1])
        yield [np.linalg.norm(forecast - truth_m, axis=1).mean() for forecast in forecasts_m]


def forecasts():
    if not PUBLIC_TRACKS.is_dir():
        print("\nThe public tracks are not beside the checkout, in ../shared/data/tracks.")
        return
    rows = []
    for path in sorted(PUBLIC_TRACKS.iterdir()):
        found = read_tracks(path)
        rows.append([f"`{path.name}`"])
        for horizon_s in (1, 10):
            errors = [row for track in found for row in forecast_errors_m(track, horizon_s)]
            rows[-1] += [f"{mean:.3g}" for mean in np.mean(errors, axis=0)] if errors else ["-"] * 3
    columns = [f"{s} s: {way}" for s in (1, 10) for way in ("held", "default", "fitted")]
    print_table("Mean forecast error (m)", ["Track", *columns], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    FOLDER = tempfile.TemporaryDirectory()
    with FOLDER:
        run_sections(workflows, dot, tracks, forecasts)
