"""What the location filter is worth: plans made on a forecast, replayed on the true tracks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from offloom import api
from offloom.core.schema import Instance
from offloom.papers.claims import below
from offloom.papers.evidence import Score
from offloom.papers.experiment import Arm, Experiment
from offloom.papers.rmappo.budgets import Budget
from offloom.papers.views import means
from offloom.workflow.checks.replay import replay
from offloom.workflow.model.forecast import forecast_m

_Forecast = Callable[[dict[str, Any], list, float], tuple[list, list]]


def _last_position(track: dict[str, Any], future_m: list, horizon_s: float) -> tuple[list, list]:
    return track["position_m"][-1], [0, 0]


def _true_line(track: dict[str, Any], future_m: list, horizon_s: float) -> tuple[list, list]:
    time_s = np.linspace(0, horizon_s, len(future_m) + 1)[1:]
    velocity_mps, position_m = np.polyfit(time_s, future_m, 1).tolist()
    return position_m, velocity_mps


def _with_forecast(forecast: _Forecast, seed: int) -> Instance:
    """The instance with a position and a velocity in place of each robot's track."""
    instance: Any = api.generate("workflow", seed)
    document = instance.to_dict()
    for node in document["nodes"]:
        if "track" in node:
            state = forecast(node.pop("track"), node["future_m"], instance.radio.horizon_s)
            node["position_m"], node["velocity_mps"] = state
    return api.load(document)


def _replayed(metric: str, instance: Any, plan: Any) -> float:
    return replay(instance, plan)[metric]


def _error_m(instance: Any, plan: Any) -> float:
    paths = zip(instance.nodes, forecast_m(instance), strict=True)
    gaps = [path - node.future_m for node, path in paths if node.future_m is not None]
    return float(np.linalg.norm(gaps, axis=-1).mean())


def prediction(budget: Budget) -> Experiment:
    """Plans made on three forecasts of the robots' positions, replayed on the true tracks."""
    forecasts = {
        "last position": {"scenario": partial(_with_forecast, _last_position)},
        "filter": {},
        "line through the true track": {"scenario": partial(_with_forecast, _true_line)},
    }
    methods = {"rmappo": budget.learner("rmappo", "running-average").method, "planner": "planner"}
    arms = {
        (name, forecast): Arm(name, method, budget.cases, scenario, x=forecast)
        for name, method in methods.items()
        for forecast, scenario in forecasts.items()
    }
    metrics: dict[str, Any] = {
        "forecast_error_m": _error_m,
        "replayed_loss": partial(_replayed, "loss"),
        "replayed_miss_rate": partial(_replayed, "miss_rate"),
    }

    def both(name: str, metric: str) -> tuple[Score, Score]:
        return Score(arms[name, "filter"], metric), Score(arms[name, "last position"], metric)

    caption = "The paper credits prediction with a gain, and gives no figure for it."
    return Experiment(
        "The effect of location prediction",
        [*arms.values()],
        [means(caption, [*arms.values()], ["loss", *metrics], x="forecast")],
        [
            below(
                "The filter errs less than the last position", *both("planner", "forecast_error_m")
            ),
            below("The filter lowers RMAPPO's real loss", *both("rmappo", "replayed_loss")),
            below("With it, RMAPPO misses fewer deadlines", *both("rmappo", "replayed_miss_rate")),
        ],
        metrics,
    )
