"""Generated episodes as instances, so that any method can play them round by round."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from offloom.dispatch.arrays import EXECUTOR_TYPES, Round
from offloom.dispatch.scenarios.episodes import Episodes, current_round, mean_metrics, play_round
from offloom.dispatch.scenarios.generator import Scenario, draw_episodes
from offloom.dispatch.schema import PAPER_COSTS, DispatchInstance, Task

_CLASS_NAMES = tuple(f"class{number}" for number in range(5))


class EpisodeCase:
    """One generated episode, as a case of a comparison. Seeds take the scenarios in turn."""

    def __init__(self, seed: int, scenario: Scenario) -> None:
        kind = seed % len(scenario.scenario)
        self.labels = {"scenario": scenario.scenario[kind]}
        self._start = draw_episodes(np.random.default_rng(seed), np.array([kind]), scenario)
        self.first_round = _instance(_frozen_round(self._start))

    def play(self, decide: Callable[[Any], Any]) -> dict[str, float]:
        """The episode's metrics when `decide(instance)` makes the plan of each round."""
        episodes, instance = copy.deepcopy(self._start), self.first_round
        while True:
            play_round(episodes, 0, instance.arrays, decide(instance).chains)
            if episodes.state.over[0]:
                return mean_metrics(episodes)
            instance = _next_instance(instance, _frozen_round(episodes))


def generate(seed: int, scenario: Scenario) -> DispatchInstance:
    """The first round of the episode with this seed."""
    return EpisodeCase(seed, scenario).first_round


def _frozen_round(episodes: Episodes) -> Round:
    round_ = current_round(episodes, 0)
    return round_._replace(stock=round_.stock.copy())


def _instance(round_: Round) -> DispatchInstance:
    executors = [
        {
            "id": f"e{i}",
            "position_m": round_.executor_m[i].tolist(),
            "speed_mps": round_.speed_mps[i],
            "capacity": round_.capacity[i],
            "stock": round_.stock[i],
            "success": dict(zip(_CLASS_NAMES, round_.success[i].tolist(), strict=True)),
            "type": EXECUTOR_TYPES[kind],
        }
        for i, kind in enumerate(round_.executor_type)
    ]
    sensors = [{"id": f"s{s}", "position_m": xy} for s, xy in enumerate(round_.sensor_m.tolist())]
    links = [
        {
            "sensor": f"s{s}",
            "executor": f"e{i}",
            "quality": round_.link_quality[i, s],
            "delay_s": round_.link_delay_s[i, s],
        }
        for i, s in np.argwhere(round_.link_quality[:, : len(sensors)]).tolist()
    ]
    params = {name: getattr(round_, name) for name in ("mu_per_m", "nu_per_m", "lossy_links")}
    document = {
        "params": params | {"levels_m": round_.levels_m.tolist()} | PAPER_COSTS,
        "sensors": sensors,
        "executors": executors,
        "links": links,
    }
    return DispatchInstance.parse(document | _changing_fields(round_)).packed_as(round_)


def _next_instance(last: DispatchInstance, round_: Round) -> DispatchInstance:
    executors = tuple(
        executor if executor.stock == stock else executor.model_copy(update={"stock": stock})
        for executor, stock in zip(last.executors, round_.stock.tolist(), strict=True)
    )
    changes = _changing_fields(round_) | {"executors": executors}
    return last.model_copy(update=changes).packed_as(round_)


def _changing_fields(round_: Round) -> dict[str, Any]:
    columns = {
        "id": [f"t{slot}" for slot in round_.slot.tolist()],
        "position_m": round_.task_m.tolist(),
        "weight": round_.weight.tolist(),
        "class": [_CLASS_NAMES[number] for number in round_.task_class.tolist()],
        "deadline_s": round_.deadline_s.tolist(),
        "max_executors": round_.max_executors.tolist(),
        "slot": round_.slot.tolist(),
    }
    rows = zip(*columns.values(), strict=True)
    tasks = tuple(Task.parse(dict(zip(columns, row, strict=True))) for row in rows)
    return {"rounds_left": round_.rounds_left, "pool_used": round_.pool_used, "tasks": tasks}
