"""The demo's round: drones over central Melbourne. The places are real, the jobs invented."""

import numpy as np

from offloom.dispatch.schema import DispatchInstance

# Name, latitude, longitude, and then speed (m/s), chance of video, and chance of survey.
_BASES = (
    ("Southern Cross", -37.8184, 144.9525, 22, 0.90, 0.55),
    ("Flagstaff", -37.8119, 144.9561, 15, 0.60, 0.92),
    ("Melbourne Central", -37.8100, 144.9628, 22, 0.90, 0.55),
    ("Parliament", -37.8111, 144.9729, 18, 0.75, 0.75),
    ("Flinders Street", -37.8183, 144.9671, 15, 0.60, 0.92),
    ("Jolimont", -37.8165, 144.9841, 22, 0.90, 0.55),
    ("Richmond", -37.8240, 144.9902, 18, 0.75, 0.75),
    ("North Melbourne", -37.8068, 144.9419, 15, 0.60, 0.92),
)
# Name, latitude, longitude, and then class, weight and deadline (s).
_JOBS = (
    ("Cricket Ground", -37.8200, 144.9834, "video", 3.0, 60),
    ("Queen Victoria Market", -37.8076, 144.9568, "video", 2.0, 70),
    ("Federation Square", -37.8180, 144.9691, "video", 1.5, 60),
    ("Exhibition Building", -37.8047, 144.9717, "survey", 1.5, 110),
    ("Docklands Stadium", -37.8165, 144.9475, "survey", 1.0, 100),
    ("Shrine of Remembrance", -37.8305, 144.9734, "survey", 1.2, 120),
    ("South Melbourne Market", -37.8321, 144.9564, "video", 0.8, 90),
    ("Fitzroy Gardens", -37.8127, 144.9801, "survey", 0.4, 90),
    ("University", -37.7983, 144.9610, "video", 1.0, 40),
    ("Convention Centre", -37.8253, 144.9527, "survey", 0.5, 80),
)


def example() -> DispatchInstance:
    """Eight drones at railway stations, and ten video and survey jobs with deadlines."""
    from offloom.core.io.reading import geo

    latitude, longitude = np.array([place[1:3] for place in (*_BASES, *_JOBS)], float).T
    centre = geo.centre(latitude, longitude)
    points = iter(geo.to_metres(latitude, longitude, centre).round().tolist())
    executors = [
        {
            "id": name,
            "position_m": next(points),
            "speed_mps": speed,
            "success": {"video": video, "survey": survey},
        }
        for name, _, _, speed, video, survey in _BASES
    ]
    tasks = [
        {"id": name, "position_m": next(points), "class": kind, "weight": w, "deadline_s": limit}
        for name, _, _, kind, w, limit in _JOBS
    ]
    return DispatchInstance.parse({"executors": executors, "tasks": tasks})
