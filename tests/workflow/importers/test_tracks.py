import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import gpxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offloom import InputError
from offloom.core.io.reading.options import ReadOptions
from offloom.workflow import read_tracks
from offloom.workflow.importers.tracks.files import read_track_files
from offloom.workflow.importers.tracks.noise import fitted_position_noise_m

SAMPLES = Path(__file__).parents[3] / "examples" / "workflow" / "import"
BOMB = '<!DOCTYPE gpx [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><gpx><trk>&b;</trk></gpx>'


@pytest.fixture
def read(tmp_path):
    def tracks(text, **options):
        (tmp_path / "run.txt").write_text(text, encoding="utf-8")
        return read_tracks(tmp_path / "run.txt", **options)

    return tracks


def length_m(tracks):
    return sum(np.hypot(*np.diff(track.position_m, axis=0).T).sum() for track in tracks)


def stamped(heading, *stamps):
    return f"{heading};x;y\n" + "".join(f"{stamp};{k};0\n" for k, stamp in enumerate(stamps))


def gpx(*segments):
    point = '<trkpt lat="{}" lon="{}"><time>2026-03-08T{}</time></trkpt>'.format
    body = "".join(f"<trkseg>{''.join(point(*p) for p in part)}</trkseg>" for part in segments)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk>{body}</trk></gpx>'


def fcd(*steps, comment=""):
    body = "".join(f'<timestep time="{time}">{movers}</timestep>' for time, movers in steps)
    return f"<!-- {comment} --><fcd-export>{body}</fcd-export>"


def test_every_public_track_has_its_recorded_duration_and_length(shared_data):
    files = json.loads((shared_data / "facts.json").read_text())["files"]
    facts_of = {name: file["facts"] for name, file in files.items() if name.startswith("tracks/")}
    assert len(facts_of) == 11
    for name, facts in facts_of.items():
        tracks = read_tracks(shared_data / name)
        times = np.concatenate([track.time_s for track in tracks])
        assert np.ptp(times) == pytest.approx(facts["duration_s"], abs=1e-6), name
        # The facts measure on a sphere, which is up to 0.4% off the ellipsoid.
        expected = facts.get("path_length_m_inside_segments", facts["path_length_m"])
        assert length_m(tracks) == pytest.approx(expected, rel=4e-3), name
        # Of the car's 1,200 repeated fixes only the last row stays.
        assert len(times) == (301 if "car-imu" in name else facts["rows"]), name
        segments = np.count_nonzero(facts.get("points_per_segment", 1))
        assert len(tracks) == facts.get("vehicles", segments), name


def test_one_flight_in_two_formats_is_one_track(shared_data):
    [tum] = read_tracks(shared_data / "tracks/tum-euroc-v1-01.txt")
    [euroc] = read_tracks(shared_data / "tracks/euroc-v1-01.csv")
    np.testing.assert_allclose(tum.time_s, euroc.time_s, rtol=0, atol=1e-5)
    np.testing.assert_allclose(tum.position_m, euroc.position_m, rtol=0, atol=1e-5)


def test_gpx_steps_agree_with_gpxpy(shared_data):
    path = shared_data / "tracks/gpx-car.gpx"
    points = list(gpxpy.parse(path.read_text()).walk(only_points=True))
    [track] = read_tracks(path)
    assert track.time_s.tolist() == [(p.time - points[0].time).total_seconds() for p in points]
    np.testing.assert_allclose(
        np.hypot(*(track.position_m - track.position_m[0]).T),
        [point.distance_2d(points[0]) for point in points],
        rtol=4e-3,
    )


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y\n0,1,2\n0.5,3,-4\n",
        "Run 7\n\nTime (ms);X (mm);Y (cm)\n0;1000,0;200\n;;\n500;3000,0;-400\n",
        "# t x y\n10 1 2\n# paused\n10.5   3   -4\n",
        "7.0 1 2 0 0 0 0 1\n\n7.5\t3  -4 0 0 0 0.6 -0.8\n",
        "# poses\n7,0 1 2 0 0 0 0 1\n7,5 3 -4 0 0 0 0,6 -0,8\n",
        "#time(ns),px,py\n1403715273262142977,1,2\n1403715273762142977,3,-4\n",
        "1403715273262142977,1,2,0,1,0,0,0\n1403715273762142977,3,-4,0,1,0,0,0\n",
        "%time,field.pose.position.x,field.pose.position.y\n1.5e18,1,2\n1.5000000005e18,3,-4\n",
        "timestamps,x,y\n1700000000000,1,2\n1700000000500,3,-4\n",
        "id,t,x,y\n1,0,1,2\n2,0,1,2\n3,0.2,,\n4,0.5,3,-4\n",
    ],
)
def test_spellings_of_one_track(read, text):
    [track] = read(text)
    assert track.id == "run"
    assert track.time_s.tolist() == pytest.approx([0, 0.5], abs=1e-6)
    assert track.position_m.tolist() == [[1, 2], [3, -4]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("23:59:59", "00:00:01"),
        ("11:59:59 AM", "12:00:01 PM"),
        ("9:59:59,5", "10:00:01,5"),
        ("2026-03-29T01:59:59+01:00", "2026-03-29T03:00:01+02:00"),
        ("2026-01-01T23:59:59Z", "2026-01-02 00:00:01 UTC"),
        ("01/02/2026 23:59:59", "02/02/2026 00:00:01"),
        ("2/1/26 11:59:59 PM", "2/2/26 12:00:01 AM"),
        ("31.12.2026 23:59:59", "01.01.2027 00:00:01"),
        ("12/01/2026 23:59:59", "13/01/2026 00:00:01"),
        ("28 Feb 23:59:59", "1 Mar 00:00:01"),
        ("28 Feb 23:59:59", "29 Feb 00:00:01"),
        ("2026-03-29 01:59:59 GMT+1", "2026-03-29 03:00:01 GMT+2"),
        ("28 Feb 2026 23:59:59", "1 Mar 2026 00:00:01"),
    ],
)
def test_written_times_two_seconds_apart(read, first, second):
    assert read(stamped("time", first, second))[0].time_s.tolist() == [0, 2]


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1), timezones=st.just(UTC)),
    st.lists(st.integers(1, 20_000), min_size=1, max_size=8),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%X"]),
)
def test_times_written_by_strftime_come_back(tmp_path_factory, start, steps, form):
    seconds = np.cumsum([0, *steps]).tolist()
    path = tmp_path_factory.mktemp("track") / "run.csv"
    path.write_text(stamped("time", *(f"{start + timedelta(seconds=s):{form}}" for s in seconds)))
    assert read_tracks(path)[0].time_s.tolist() == seconds


def test_vehicles_in_one_table_share_its_clock():
    forklift, tugger = read_tracks(SAMPLES / "robots.csv")
    assert (forklift.id, tugger.id) == ("forklift", "tugger")
    assert tugger.time_s.tolist() == [0.2, 1.4, 2.5, 3.6, 5, 6]
    assert forklift.position_m[-1].tolist() == [13.6, 8.5]


def test_degrees_become_metres_east_and_north(read):
    text = "t,lat,lon\n0,0,10\n1,0,0\n2,0.001,10\n3,0,10.001\n"  # The second has no fix.
    [track] = read(text, origin=(0, 10))
    np.testing.assert_allclose(track.position_m, [[0, 0], [0, 110.574], [111.319, 0]], atol=1e-3)


def test_files_in_degrees_share_one_origin_across_the_date_line(tmp_path):
    for name, longitude in (("east", 179.9995), ("west", -179.9995)):
        (tmp_path / name).write_text(f"t,lat,lon\n0,0,{longitude}\n")
    [east], [west] = read_track_files([tmp_path / "east", tmp_path / "west"], None, ReadOptions())
    np.testing.assert_allclose(west.position_m - east.position_m, [[111.319, 0]], atol=1e-3)


def test_repeated_fixes_go_and_a_real_stop_stays(read):
    xs = [x for x in range(20) for _ in range(5)] + [20] * 30
    [track] = read("t,x,y\n" + "".join(f"{k / 50},{x},0\n" for k, x in enumerate(xs)))
    np.testing.assert_allclose(track.time_s[:21], np.arange(21) / 10)
    assert (track.position_m[:, 0] == 20).sum() >= 9
    assert track.time_s[-1] == 129 / 50


def test_the_segments_of_a_gpx_track_are_one_vehicle(read):
    [track] = read(gpx([(1, 2, "10:00:00Z")], [(1, 2, "12:00:30+02:00")]))
    assert track.time_s.tolist() == [0, 30]


@pytest.mark.parametrize(
    ("speed", "comment"), [('speed="11"', ""), ("", '<fcd-output.geo value="true"/>')]
)
def test_sumo_in_degrees(read, speed, comment):
    car = f'<vehicle id="a" x="10" y="{{}}" {speed}/>'.format
    [track] = read(fcd((0, car(0)), (1, car(0.0001)), comment=comment), origin=(0, 10))
    np.testing.assert_allclose(track.position_m, [[0, 0], [0, 11.057]], atol=1e-3)


def test_sumo_movers_come_and_go(read):
    car, walker = '<vehicle id="0" x="1" y="2"/>', '<person id="0" x="3" y="4"/>'
    tracks = read(fcd(("00:00:59", car), ("00:01:00", ""), ("00:01:01.5", walker)))
    found = [(track.id, track.time_s.tolist(), track.departed) for track in tracks]
    assert found == [("0", [0], True), ("0-2", [2.5], False)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ("t,x,y\n", "has no rows"),
        ("# timestamp tx ty tz qx qy qz qw\n", "has no rows"),
        ("0,1,2\n1,2,3\n", "has no header"),
        ("x,y\n1,2\n", "has no column of times"),
        ("t,x,lat\n1,2,3\n", "has no pair of position columns"),
        ("t,x,y\n1,,\n", "no row has a position"),
        (stamped("t", 0, 2, 1), "row 4: the clock runs backwards by 1 s"),
        (stamped("t", 0, 1, 1), "row 4: the clock stands still"),
        ("t,x,y\n5,1,2\n5,1,2\n", "row 3: the clock stands still"),
        (stamped("time", "10:00:01", "10:00:00"), "runs backwards"),
        (stamped("t", 0, ""), "row 3, 't': is empty"),
        (stamped("t", 0, "inf"), "'inf' is not a number"),
        (stamped("time_s", 0, "1e20"), "row 3: the time is ages away"),
        (stamped("time", "1." * 50 + " 10:00:00"), "is not a clear time"),
        (stamped("timestamp", 0, 100, 200), "may be seconds or a smaller unit"),
        (stamped("time", "10:15", "10:16"), "row 2: '10:15' is not a clear time"),
        (stamped("time", "1/2/26 1:00:00", "1/4/26 1:00:00"), "the day or the month"),
        (stamped("time", "1/2/26 1:00:00", "soon 1:00:00"), "row 3: 'soon' is not a date"),
        (stamped("time", 46089.5, 46089.50001), "moves at 1e+05 m/s"),
        ("date,time,x,y\n140214,74859,0,0\n140214,74900,1,0\n", "a packed time of day"),
        ("t,x,y\n0,13.405,52.52\n1,13.4051,52.5201\n", "may be metres or degrees"),
        ("t,lat,lon\n0,5231.2,1324.3\n", "row 2: (5231.2, 1324.3) is off the map"),
        ("robot,t,x,y\na,0,1,2\n,1,1,2\n", "row 3, 'robot': is empty"),
        ("robot,t,x,y\nBob,0,1,2\nbob,1,1,2\n", "'bob' and 'Bob' may be one vehicle"),
        ("0 1 2 0 0 0 0 1\n1 1 2\n", "row 2 has 3 cells"),
        (BOMB, "declares XML entities"),
        ("<gpx><trk>", "not well-formed XML"),
        ("<kml/>", "holds 'kml' and no tracks"),
        ('<gpx><trk><trkseg><trkpt lat="1" lon="2"/></trkseg></trk></gpx>', "no track points with"),
        (gpx([(1, 2, "10:00:01Z"), (1, 2, "10:00:00Z")]), "track 1, point 2: the clock runs"),
        (gpx([("nan", 2, "10:00:01Z")]), "'nan' is not a finite number"),
        (fcd(*((t, '<vehicle id="a" x="1" y="1" speed="9"/>') for t in (0, 1e308))), "ages away"),
        (fcd((0, "")), "has no vehicles"),
        (fcd((0, '<vehicle id="a"/>')), "timestep 1: <vehicle> has no x"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, text, complaint):
    with pytest.raises(InputError, match=r"^\S+run\.txt: ") as refusal:
        read(text)
    assert complaint in str(refusal.value)


def test_the_fitted_noise_follows_turns_and_smooths_jitter():
    time_s = np.arange(300) / 2
    circling = 50 * np.column_stack([np.cos(time_s / 5), np.sin(time_s / 5)])
    jittery = time_s[:, None] * [1, 2] + np.random.default_rng(0).normal(0, 3, (300, 2))
    assert fitted_position_noise_m(time_s, circling, 5) < 0.1
    assert fitted_position_noise_m(time_s, jittery, 5) >= 2
