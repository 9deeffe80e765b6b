"""The turn-taking game as an environment, and its features."""

import copy

import numpy as np
import pytest
from pettingzoo.test import api_test

import offloom
from offloom.workflow import turn_env
from offloom.workflow.methods.learned.policies import POLICIES
from offloom.workflow.methods.learned.turns.features import RULE
from offloom.workflow.scenarios.mixed import cluster
from tests.workflow.cases import CLASSIC, assorted, drifting_robot, handwritten, islands, joined
from tests.workflow.reference import Reference, placements


def play(env, pick):
    """Who acted, what they saw, and the first agent's rewards."""
    env.reset(seed=0)
    agents, seen, rewards = [], [], []
    while not env.terminations[env.agent_selection]:
        agents.append(env.agent_selection)
        seen.append(env.last()[0])
        env.step(pick(seen[-1]))
        rewards.append(env.rewards[env.agents[0]])
    return agents, seen, rewards


def by_rule(seen):
    return np.where(seen["action_mask"], seen["observation"][:, RULE], np.inf).argmin()


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
@pytest.mark.parametrize("instance", [None, CLASSIC, assorted(1, 14, 4)])
def test_the_pettingzoo_contract(instance):
    api_test(turn_env(instance), num_cycles=50)


def test_whole_workflows_take_turns_by_deadline_and_only_the_agent_in_turn_sees():
    env, instance = turn_env(robots=4, tasks=3), offloom.generate("workflow", 0, robots=4, tasks=3)
    flows = sorted(instance.workflows, key=lambda flow: flow.deadline_s)
    assert play(env, by_rule)[0] == [flow.id for flow in flows for _ in range(3)]
    assert offloom.check(instance, env.plan()).valid
    env.reset(seed=0)
    assert not any(part.any() for part in env.observe(flows[1].id).values())


def test_under_makespan_the_rule_of_thumb_is_heft():
    rng = np.random.default_rng(0)
    for document in [
        CLASSIC,
        *({"problem": "workflow"} | cluster(rng, 20, True) for _ in range(8)),
    ]:
        play(env := turn_env(document), by_rule)
        heft = offloom.plan(document, "heft").metrics["loss"]
        assert env.plan().metrics["loss"] == pytest.approx(heft)


def test_the_return_equals_the_loss_and_every_feature_is_within_its_bounds():
    rng = np.random.default_rng(0)
    documents = [joined(assorted(seed, 1 + 2 * seed, 1 + seed % 4)) for seed in range(12)]
    # The reference tries every route, which takes long among many nodes.
    documents += [x for seed in range(20) if len((x := handwritten(seed, 9))["nodes"]) <= 6]
    for document in documents:
        env = turn_env(document)
        _, seen, rewards = play(env, lambda x: rng.choice(np.flatnonzero(x["action_mask"])))
        assert all(env.observation_space(env.agents[0]).contains(one) for one in seen)
        reference, placed = Reference(document), placements(env.plan().to_dict())
        assert reference.is_valid(placed)
        loss = reference.metrics(placed)["loss"]
        assert env.infos[env.agents[0]]["loss"] == pytest.approx(loss)
        ratio = loss / (offloom.plan(document, "heft").metrics["loss"] or 1)
        power = 1 if reference.goal["kind"] == "makespan" else 1 + reference.goal["alpha"]
        assert sum(rewards) == pytest.approx(-(ratio**power))


def scaled(document, time=1.0, size=1.0, work=1.0):
    """The same problem in other units. Costs scale as seconds do, and so must their weights."""
    factors = dict.fromkeys(("latency_s", "available_s", "release_s", "deadline_s"), time)
    factors |= dict.fromkeys(("input_bits", "output_bits", "data_bits"), size)
    factors |= {"rate_bps": size / time, "cycles": work, "cpu_hz": work / time}
    document = copy.deepcopy(document)
    flows = document["workflows"]
    parts = (part for flow in flows for part in (*flow["tasks"], *flow["dependencies"]))
    for entry in (*document["nodes"], *document["links"], *flows, *parts):
        entry |= {key: entry[key] * factors[key] for key in entry.keys() & factors.keys()}
        if "runtime_s" in entry:
            entry["runtime_s"] = {node: s * time for node, s in entry["runtime_s"].items()}
    weights = {"late_weight": 20, "risk_weight": 5} | document["objective"]
    document["objective"] |= {key: weights[key] * time for key in ("late_weight", "risk_weight")}
    return document


@pytest.mark.parametrize("method", POLICIES.learned)
@pytest.mark.parametrize(
    "units", [{"time": 2**-7}, {"time": 2**12}, {"size": 2**13}, {"work": 2**30}]
)
def test_other_units_change_no_pick(method, units):
    rng, compared = np.random.default_rng(1), 0
    documents = [{"problem": "workflow"} | cluster(rng, 30, bool(n % 2)) for n in range(6)]
    for document in (*documents, *(handwritten(seed, 12) for seed in range(10))):
        plain, other = offloom.load(document), offloom.load(scaled(document, **units))
        # The model routes by the delay of a megabit, so other sizes can make another network.
        if np.array_equal(plain.arrays.routes["via"], other.arrays.routes["via"]):
            picks = [offloom.plan(x, method).schedule.node.tolist() for x in (plain, other)]
            assert picks[0] == picks[1]
            compared += 1
    assert compared >= 12


@pytest.mark.parametrize("action", [1, -3, 7, 0.0, None, [0]])
def test_a_forbidden_action_is_refused(action):
    env = turn_env(drifting_robot())
    with pytest.raises(offloom.InputError, match="call reset"):
        env.step(0)
    env.reset()
    with pytest.raises(offloom.InputError, match=r"action: 'w' may not pick .* allows \[0\]"):
        env.step(action)
    with pytest.raises(offloom.NoPlanError, match="not over"):
        env.plan()


def test_stranding_a_task_ends_the_episode():
    env, picks = turn_env(islands({"a": {}, "b": {"pin": ["m1"]}, "join": {}})), iter([0, 1])
    assert sum(play(env, lambda seen: next(picks))[2]) == -101
    with pytest.raises(offloom.NoPlanError, match="'join' of 'w' is stranded"):
        env.plan()
