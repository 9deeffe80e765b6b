"""Giving recorded tracks to the nodes of an instance, or to new robots."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from offloom.core.errors import InputError, short_repr
from offloom.core.io.files import PathLike
from offloom.core.io.reading.options import ReadOptions
from offloom.workflow.importers.names import unused_name
from offloom.workflow.importers.site import Document
from offloom.workflow.importers.tracks.files import Origin, RecordedTrack, read_track_files
from offloom.workflow.importers.tracks.noise import fitted_position_noise_m
from offloom.workflow.model.limits import MAX_NODES, MAX_READINGS
from offloom.workflow.model.network import out_of_range, radio_users
from offloom.workflow.schema import WorkflowInstance

_log = logging.getLogger(__name__)
_LOCATION_KEYS = ("position_m", "velocity_mps", "track", "future_m")


def add_tracks(
    site: Document,
    sources: Sequence[PathLike],
    origin: Origin | None,
    cpu_hz: float,
    horizon_s: float,
    options: ReadOptions,
) -> None:
    """Give each track to its node, or to a new robot. A source is `FILE` or `NODE=FILE`."""
    nodes = {node["id"]: node for node in site["nodes"]}
    origin = _earlier_origin(site) if origin is None else origin
    if not (tracks := _named_tracks(sources, origin, nodes, options)):
        return
    unmatched = [name for name in tracks if name not in nodes]
    robots = [n for n in site["nodes"] if n.get("kind") == "robot" and n["id"] not in tracks]
    for free in ([robot for robot in robots if not _is_placed(robot)], robots):
        if unmatched and len(free) == len(unmatched):
            for name, robot in zip(unmatched, free, strict=True):
                _log.warning("track %s goes to robot %s", short_repr(name), short_repr(robot["id"]))
                nodes[name] = robot
            unmatched = []
    if len(site["nodes"]) + len(unmatched) > MAX_NODES:
        raise InputError(
            f"tracks: {len(tracks):,} vehicles make more than {MAX_NODES:,} nodes; give fewer"
        )
    for name in unmatched:
        nodes[name] = {"id": name, "kind": "robot", "cpu_hz": cpu_hz}
        site["nodes"].append(nodes[name])
    if unmatched:
        _log.warning(
            "new robots of %g GHz follow the tracks %s; --track NODE=FILE moves one of your own",
            cpu_hz / 1e9,
            short_repr(unmatched),
        )
    for name, track in tracks.items():
        _attach_track(nodes[name], track, horizon_s)
    _report_origin(site, list(tracks.values()), stated=origin is not None)
    _place_edges(site, list(tracks.values()))


def report_radios(instance: WorkflowInstance) -> None:
    """Say which robots' tracks give them no radio link, and why."""
    users = zip(instance.nodes, radio_users(instance), strict=True)
    if linked := [node.id for node, has_radio in users if node.track and not has_radio]:
        _log.warning(
            "%s keep their listed links, whose rates do not follow their tracks; "
            'for radio links too, add "radio": {} to the instance',
            short_repr(linked),
        )
    if too_far := list(out_of_range(instance, instance.arrays).values()):
        _log.warning("robots that reach no edge server: %d; %s", len(too_far), too_far[0])


def _is_placed(node: Document) -> bool:
    return "position_m" in node or "track" in node


def _origin_of(node: Document) -> Any:
    extra = node.get("track", {}).get("extra")
    return extra.get("origin_deg") if isinstance(extra, dict) else None


def _earlier_origin(site: Document) -> Origin | None:
    """Where an earlier import put (0, 0)."""
    return next(filter(None, map(_origin_of, site["nodes"])), None)


def _named_tracks(
    sources: Sequence[PathLike],
    origin: Origin | None,
    nodes: Mapping[str, Document],
    options: ReadOptions,
) -> dict[str, RecordedTrack]:
    requests = [_node_and_path(source) for source in sources]
    files = read_track_files([path for _, path in requests], origin, options)
    # A vehicle called "1" or "n1" is not the server of that name.
    taken = {name: 1 for name, node in nodes.items() if node.get("kind") != "robot"}
    taken |= {name: 1 for name, _ in requests if name}
    named: dict[str, RecordedTrack] = {}
    for (name, path), tracks in zip(requests, files, strict=True):
        if name:
            chosen = tracks if len(tracks) == 1 else [t for t in tracks if t.id == name]
            if not chosen:
                raise InputError(
                    f"{path}: holds {len(tracks):,} tracks and none is called {short_repr(name)}; "
                    f"name one of {short_repr([track.id for track in tracks])}, "
                    "or leave out the name"
                )
            if name in named:
                raise InputError(f"tracks: {short_repr(name)} is given two tracks; keep one")
            named[name] = chosen[0]
            if chosen[0].departed:
                _log.warning("%s: %s follows a vehicle that has left", path, short_repr(name))
            continue
        if gone := [track.id for track in tracks if track.departed]:
            _log.warning(
                "%s: vehicles that left before the end are left out: %d, %s",
                path,
                len(gone),
                short_repr(gone),
            )
        named |= {unused_name(track.id, taken): track for track in tracks if not track.departed}
    return named


def _node_and_path(source: PathLike) -> tuple[str, PathLike]:
    """The node that a source names, if any, and its file."""
    if isinstance(source, str) and "=" in source and not os.path.exists(source):  # noqa: PTH110
        name, _, path = source.partition("=")
        return name, Path(path)
    return "", source


def _attach_track(node: Document, track: RecordedTrack, horizon_s: float) -> None:
    if len(track.time_s) > MAX_READINGS:
        raise InputError(
            f"tracks: {short_repr(track.id)} has {len(track.time_s):,} readings and the limit is "
            f"{MAX_READINGS:,}; keep its latest part"
        )
    for key in _LOCATION_KEYS:
        node.pop(key, None)
    node["track"] = {
        "time_s": (track.time_s - track.time_s[-1]).round(9).tolist(),
        "position_m": track.position_m.tolist(),
        "position_noise_m": fitted_position_noise_m(track.time_s, track.position_m, horizon_s),
    }
    if track.origin:
        node["track"]["extra"] = {"origin_deg": list(track.origin)}


def _report_origin(site: Document, tracks: Sequence[RecordedTrack], stated: bool) -> None:
    """Without a stated origin, nothing says how far degrees are from positions in metres."""
    _log.info("each track's last reading is taken as now, and its noise is fitted to its past")
    if not (origin := next((track.origin for track in tracks if track.origin), None)):
        return
    in_metres = [node["id"] for node in site["nodes"] if _is_placed(node) and not _origin_of(node)]
    if in_metres and not stated:
        raise InputError(
            f"tracks: some are in degrees, while {short_repr(in_metres[0])} is "
            "placed in metres; give the latitude and longitude of (0, 0), as in "
            f"--origin={origin[0]:.6f},{origin[1]:.6f}, which is amid the tracks' last positions"
        )
    _log.info("degrees become metres east and north of %.6f, %.6f", *origin)


def _place_edges(site: Document, tracks: Sequence[RecordedTrack]) -> None:
    """Without a placed edge server, robots that have no listed link would be cut off."""
    edges = [node for node in site["nodes"] if node.get("kind", "edge") == "edge"]
    linked = {link[end] for link in site.get("links", ()) for end in ("from", "to")}
    wireless = any("track" in node and node["id"] not in linked for node in site["nodes"])
    if edges and wireless and not any(map(_is_placed, edges)):
        middle = np.median([track.position_m[-1] for track in tracks], axis=0).round(2).tolist()
        edges[0]["position_m"] = middle
        _log.warning("%s is put amid the robots, at %s m", short_repr(edges[0]["id"]), middle)
