"""Tracks give the right times, places and vehicles, or a refusal whose advice works."""

from functools import partial

import numpy as np
import pyproj
import pytest

from offloom import InputError
from offloom.workflow import import_files, read_tracks


def length_m(track):
    return np.hypot(*np.diff(track.position_m, axis=0).T).sum()


def table(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def driving(heading, first, step, step_m=0.1):
    return table(f"{heading},x,y", ((first + k * step, step_m * k, 2) for k in range(6)))


@pytest.mark.parametrize(
    ("name", "readings", "duration_s", "notice"),
    [
        ("ros-sim-clock.csv", 6, 0.5, "not read: field.header.seq, field.header.stamp"),
        ("drone-millisecond.csv", 6, 2.5, "not read: datetime(utc)"),
        ("tum-repeated-stamp.txt", 4, 0.03, "repeat the time before are left out: 1"),
        ("sumo-table.csv", 3, 2, "not read: vehicle_speed"),
        ("lost-fix.gpx", 7, 6, "without a fix are left out: 1"),
    ],
)
def test_cases_that_are_certain(cases, caplog, name, readings, duration_s, notice):
    [track] = read_tracks(cases / "tracks" / name)
    assert (len(track.time_s), track.time_s[-1]) == (readings, duration_s)
    assert length_m(track) <= 20
    assert notice in caplog.text


def test_a_boot_clock_is_offered_every_unit(cases):
    with pytest.raises(InputError, match=r"--time-unit s, ms .* us \(micro.* ns \(nano"):
        read_tracks(cases / "tracks/boot-clock-early.csv")
    assert read_tracks(cases / "tracks/boot-clock-early.csv", time_unit="us")[0].time_s[-1] == 0.5


@pytest.mark.parametrize("uptime_s", [0, 40, 1500, 3900, 86_400, 1_500_000])
@pytest.mark.parametrize("rate_hz", [1, 10, 100])
@pytest.mark.parametrize(("unit", "ticks"), [("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_a_clock_since_boot_is_never_taken_for_another(write, uptime_s, rate_hz, unit, ticks):
    path = write(driving("timestamp", uptime_s * ticks, ticks // rate_hz, 1 / rate_hz))
    with pytest.raises(InputError, match="--time-unit"):
        read_tracks(path)
    assert read_tracks(path, time_unit=unit)[0].time_s[-1] == pytest.approx(5 / rate_hz)


@pytest.mark.parametrize("ticks", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("step_s", [1, 60])
def test_times_since_1970_need_no_option(write, ticks, step_s):
    path = write(driving("timestamp", 1_780_000_000 * ticks, step_s * ticks, step_s))
    assert read_tracks(path)[0].time_s[-1] == 5 * step_s


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (driving("TimeUS", 1_500_000_000, 100_000), {}),
        (driving("time_boot_ms", 9000, 100), {}),
        (driving("Zeit [ms]", 9000, 100), {"columns": {"time": "zeit [ms]"}}),
        (driving("tick", 9000, 100), {"columns": {"time_ms": "tick"}}),
        (driving("time_ms", 9000, 100), {"time_unit": "s"}),
        ("t,x,y,th,tmin,tz\n0,0,0,1,5,UTC\n0.5,1,0,2,6,UTC\n", {}),
        ("sec,nanosec,x,y\n7,900000000,0,0\n8,400000000,1,0\n", {}),
    ],
)
def test_stated_units(write, text, options):
    assert read_tracks(write(text), **options)[0].time_s[-1] == 0.5


def test_tum_keyframes_are_in_seconds_however_slow(write):
    [track] = read_tracks(write("0 0 0 0 0 0 0 1\n3 0.01 0 0 0 0 0 1\n"))
    assert track.time_s.tolist() == [0, 3]


def test_a_tracks_unit_does_not_reach_the_run_times(cases, write):
    graph, track = (
        write("digraph { a [runtime=2] }", "a.dot"),
        cases / "tracks/boot-clock-early.csv",
    )
    for unit, cycles in (("us", 2e9), ({"tracks": "us", "a.dot": "ms"}, 2e6)):
        instance = import_files(graph, tracks=track, time_unit=unit)
        assert instance.workflows[0].tasks[0].cycles == cycles
        assert instance.nodes[-1].track.time_s[0] == -0.5


def test_eight_numbers_without_a_quaternion(cases, write):
    path = cases / "tracks/tum-bad-quaternion.txt"
    with pytest.raises(InputError, match="no unit quaternion") as refusal:
        read_tracks(path)
    header = str(refusal.value).rpartition(": ")[2]
    for start in ("", "# "):
        [track] = read_tracks(write(f"{start}{header}\n{path.read_text()}"))
        assert length_m(track) == pytest.approx(0.9)


def test_a_camera_frame_needs_its_ground_plane(cases, following, write):
    [track] = following(partial(read_tracks, cases / "tracks/camera-frame.txt"), "--plane xz")
    assert length_m(track) == 5
    bend = write(table("t,x,y,z", ((k, k * k, k % 2 / 10, 9 * k) for k in range(9))))
    [track] = following(partial(read_tracks, bend), "--plane xz")
    assert track.position_m[-1].tolist() == [64, 72]


def test_vehicles_that_have_left_are_no_robots(cases, write):
    gone = (cases / "tracks/sumo-table.csv").read_text() + "3.00;;;;\n"
    for path in (cases / "tracks/sumo-all-left.xml", write(gone)):
        assert read_tracks(path)[0].departed
        assert len(import_files(cases / "graphs/job.dot", nodes=1, tracks=path).nodes) == 1


def test_the_column_of_vehicles_is_asked_for(cases, following):
    tracks = following(partial(read_tracks, cases / "tracks/agv.csv"), "--column vehicle=AGV")
    assert [(track.id, len(track.time_s)) for track in tracks] == [("forklift", 6), ("tugger", 6)]
    drone = partial(read_tracks, cases / "tracks/px4-device-id.csv")
    [track] = following(drone, "--ignore-column device_id")
    assert track.time_s.tolist() == [0, 1, 2, 3, 4]


FLEETS = {
    "in turn": [(k % 2, k / 2, k / 2 + 90 * (k % 2)) for k in range(8)],
    "at once": [(k % 2, k // 2, k // 2 + k % 2) for k in range(8)],
    "one clock after another": [(k // 4, k % 4, k) for k in range(8)],
    "one after another": [(k // 4, k, k + 90 * (k // 4)) for k in range(8)],
    "parked": [(k % 2, k, 9 * (k % 2)) for k in range(8)],
}


@pytest.mark.parametrize("names", [("cart", "tug"), (7, 8)])
@pytest.mark.parametrize("fleet", FLEETS)
def test_a_fleet_under_any_heading_is_never_one_vehicle(write, following, fleet, names):
    rows = [(names[who], t, x, 0) for who, t, x in FLEETS[fleet]]
    path = write(table("Unit No,time_s,x_m,y_m", rows))
    assert len(following(partial(read_tracks, path), "--column 'vehicle=Unit No'")) == 2
    assert len(read_tracks(write(table("device_id,time_s,x_m,y_m", rows)))) == 2


def test_two_receivers_on_one_drone_are_asked_about(write):
    rows = [(k // 2, 48 + k // 2 * 1e-5, 11 + k % 2 * 1e-5, k % 2) for k in range(8)]
    with pytest.raises(InputError, match="'device_id' may tell several vehicles apart"):
        read_tracks(write(table("time_s,lat,lon,device_id", rows)))


def test_a_fleet_without_names_is_refused(cases, write):
    rows = [line.partition(",")[2] for line in (cases / "tracks/agv.csv").read_text().splitlines()]
    with pytest.raises(InputError, match="as if 2 vehicles took turns"):
        read_tracks(write("\n".join(rows)))


def test_nan_is_a_lost_fix(write):
    [track] = read_tracks(write("time_s,lat,lon\n0,NaN,NaN\n1,48,11\n2,48,11.0001\n"))
    assert track.time_s.tolist() == [0, 1]


def test_a_status_is_no_vehicle(write, caplog):
    rows = [(k, k, 0, ("idle", "busy")[k // 3 % 2], 7 + k % 2) for k in range(12)]
    assert len(read_tracks(write(table("t,x,y,status,satellites", rows)))) == 1
    assert "columns not read: status, satellites" in caplog.text


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32618", "EPSG:2263"])
def test_map_coordinates_become_ground_metres(write, crs):
    longitude, latitude, _ = pyproj.Geod(ellps="WGS84").fwd(
        *np.broadcast_arrays(-74.0, 40.7, 60.0, 2000.0 * np.arange(9))
    )
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(longitude, latitude)
    path = write(table("time_s,x,y", zip(range(0, 900, 100), x, y, strict=True)))
    with pytest.raises(InputError, match="--crs"):
        read_tracks(path)
    assert length_m(read_tracks(path, crs=crs)[0]) == pytest.approx(16_000, abs=0.1)


def test_whole_numbers_for_degrees_and_a_false_fix(write):
    path = write("t,lat,lon\n0,480000000,110000000\n1,480000100,110000000\n")
    with pytest.raises(InputError, match="--column latitude_e7="):
        read_tracks(path, time_unit="s")
    [track] = read_tracks(path, columns={"latitude_e7": "lat", "longitude_e7": "lon"})
    assert length_m(track) == pytest.approx(1.112, abs=1e-3)
    with pytest.raises(InputError, match=r"jumps 5,\d+ km in 1 s after its reading 3"):
        read_tracks(write("t,lat,lon\n0,48,11\n1,48,11\n2,48,11\n3,0,11\n"), time_unit="s")


def test_degrees_among_metres_need_an_origin(cases):
    site = {"nodes": [{"id": "server", "cpu_hz": 1e9, "position_m": [40, 30]}]}
    run = partial(import_files, cases / "graphs/job.dot", tracks=cases / "tracks/lost-fix.gpx")
    with pytest.raises(InputError, match=r"--origin=48\.000060,11\.000000"):
        run(onto=site)
    first = run(onto=site, origin=(48, 11))
    assert first.nodes[1].track.position_m[0] == (0, 0)
    assert run(onto=first).nodes[1] == first.nodes[1]
