import json
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch

import offloom
from offloom.core.learned import shipped_folder
from offloom.dispatch.env.episode_source import EpisodeSource
from offloom.dispatch.training import networks as encoders
from offloom.dispatch.training.action_set import GRID, best_points, cluster
from offloom.dispatch.training.recipes import RECIPES
from offloom.learn.export import export_policy
from offloom.learn.recipe import Job
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from tests.dispatch import oracle

TINY = {
    "sage": {"episodes": 40, "envs": 8, "warm_up": 100, "batch": 16, "updates_per_step": 0.1},
    "mappo": {"episodes": 16, "envs": 8, "easy_episodes": 8},
}


def learner_of(method, instances=(), **settings):
    recipe = RECIPES[method]
    job = Job(
        "dispatch", method, recipe.configure("quick", TINY[method], settings), 0, "cpu", instances
    )
    return recipe.build(job), job


def weights(module):
    return sum(part.numel() for part in module.parameters())


def test_the_networks_have_the_papers_sizes():
    learner, _ = learner_of("mappo")
    assert (weights(learner.actor.network), weights(learner.critic.network)) == (156_426, 86_529)
    graph = 2 * (9 * 64 + 64) + 2 * (4 + 128 * 64 + 64) + 256 * 64 + 64
    assert weights(encoders.GraphEmbedding()) == graph
    assert weights(encoders.FlatEmbedding(20)) == pytest.approx(graph, rel=0.01)


def test_the_graph_embedding_follows_equations_8_to_12_and_ignores_padding():
    seen, _ = gymnasium.make("offloom/Dispatch-v0", tasks=(5, 12)).reset(seed=1)
    graph, embedding = {k: torch.tensor(v) for k, v in seen.items()}, encoders.GraphEmbedding()
    real = int(seen["task_mask"].sum())
    assert real < 12
    nodes = [embedding.project[0](x).relu() for x in graph["executors"]]
    nodes += [embedding.project[1](x).relu() for x in graph["tasks"][:real]]
    for layer in embedding.layers:
        gate = torch.zeros(len(nodes), len(nodes))
        for i, j in np.argwhere(seen["adjacency"]):
            gate[i, 12 + j] = gate[12 + j, i] = layer.gate(graph["edges"][i, j]).sigmoid()[0]
        means = [row @ torch.stack(nodes) / (row.sum() + 1e-6) for row in gate]
        nodes = [layer.combine(torch.cat(pair)).relu() for pair in zip(nodes, means, strict=True)]
    sides = torch.stack(nodes[:12]), torch.stack(nodes[12:])
    expected = embedding.readout(
        torch.cat([f(s, 0) for s in sides for f in (torch.mean, torch.amax)])
    )
    assert torch.allclose(embedding({k: v[None] for k, v in graph.items()})[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("sage", {"scan_actions": 3}),
        ("sage", {"encoder": "homogeneous", "fixed_cap": 1}),
        ("sage", {"encoder": "mlp"}),
        ("mappo", {}),
    ],
)
def test_an_exported_policy_earns_what_the_pytorch_one_does(
    method, settings, tmp_path, monkeypatch
):
    learner, job = learner_of(method, **settings)
    export_policy(RECIPES[method].export(learner.learn(), job), tmp_path, "dispatch", method)
    for row in offloom.compare("dispatch", [tmp_path], cases=6).rows.itertuples():
        episode = EpisodeSource(None, {}).draw(np.random.default_rng(row.seed), 1, row.seed)
        monkeypatch.setattr(
            "offloom.dispatch.training.environments.validation_episodes", lambda _, e=episode: e
        )
        assert RECIPES[method].evaluate(learner, job)["reward"] == pytest.approx(row.reward)
    if settings.get("encoder") == "mlp":
        with pytest.raises(offloom.InputError, match=r"scenario\.executors=13"):
            offloom.plan(offloom.generate("dispatch", executors=13), tmp_path)


def test_each_ablation_drops_its_own_part():
    full, *ablated = (
        weights(learner_of("sage", encoder=name)[0].policy)
        for name in ("full", "untyped", "ungated", "homogeneous")
    )
    assert [full - count for count in ablated] == [640, 8, 648]


@pytest.mark.parametrize("method", RECIPES)
def test_training_on_own_fleets_from_the_command_line(method, cli, tmp_path):
    for seed in (0, 1):
        (tmp_path / f"{seed}.json").write_text(json.dumps(oracle.random_round(seed, 4, 9)))
    settings = [f"--set={key}={value}" for key, value in TINY[method].items()]
    result = cli("train", method, "--instance=0.json", "--instance=1.json", *settings, "--out=run")
    assert result.returncode == 0, result.stderr
    other = oracle.random_round(2, 9, 5)
    assert offloom.check(other, offloom.plan(other, tmp_path / "run")).ok


@pytest.mark.parametrize("method", RECIPES)
def test_the_paper_preset_trains(method):
    settings = RECIPES[method].configure(
        "paper", {"episodes": 4}, {"warm_up": 10} if method == "sage" else {}
    )
    assert RECIPES[method].build(Job("dispatch", method, settings)).learn().updates > 0


def test_the_curriculum_brings_in_scarce_stock_late():
    fleet = learner_of("mappo", envs=30)[0].teams
    early, late = (fleet.reset(0, played).state[:, 3].min() for played in (7, 8))
    assert late < 0.35 < 0.7 <= early


def test_the_scan_keeps_each_episodes_best_point():
    [best] = best_points(EpisodeSource(None, {}).draw(np.random.default_rng(1), 1, 1))
    rewards = []
    for budget, p_min, lambda_ in GRID:
        options = {"budget": int(budget), "p_min": p_min, "latency_weight": lambda_}
        result = offloom.compare("dispatch", ["mo"], cases=1, seed=1, method_options=options)
        rewards.append(round(result.rows["reward"][0], 9))
    assert best == np.argmax(rewards)


def test_clusters_snap_to_their_grid_points():
    assert cluster(np.repeat([0, 1, 149, 148], [9, 1, 9, 1]), 2, 0) == [
        (2, 0.2, 0.0),
        (12, 0.6, 0.2),
    ]


@pytest.mark.parametrize("method", RECIPES)
def test_shipped_policies_give_valid_plans_at_any_size(method):
    for seed in range(20):
        document = oracle.random_round(seed, 1 + 3 * seed, 1 + 2 * seed)
        plan = offloom.plan(document, method)
        assert len(oracle.chains_in(document, plan)) == plan.metrics["assigned"]


def test_mappo_names_the_command_for_more_slots():
    with pytest.raises(offloom.InputError, match=r"--set scenario\.pool_size=46 "):
        offloom.plan(oracle.random_round(0, 3, 46), "mappo")


def test_shipped_sage_beats_every_strategy_without_pytorch():
    program = """
import sys
sys.modules["torch"] = None
import offloom
table = offloom.compare("dispatch", ["sage", "eo", "mo", "ao", "maxo"], cases=150).table
print(table["reward"][0] - table["reward"][1:].max())
"""
    lead = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    assert float(lead) > 0.4


def test_a_run_named_like_a_built_in_method_is_not_passed_over(tmp_path, monkeypatch):
    shutil.copytree(shipped_folder("dispatch", "mappo"), tmp_path / "sage")
    monkeypatch.chdir(tmp_path)
    instance = offloom.generate("dispatch")
    with pytest.raises(offloom.InputError, match=r"write \./sage for the run"):
        offloom.plan(instance, "sage")
    assert offloom.plan(instance, "./sage").metrics == offloom.plan(instance, "mappo").metrics


@pytest.mark.parametrize(("method", "fleets"), [("sage", 0), ("sage", 2), ("mappo", 0)])
def test_a_resumed_run_equals_an_unbroken_one(method, fleets, tmp_path):
    instances = tuple(offloom.load(oracle.random_round(seed, 4, 9)) for seed in range(fleets))
    unbroken, resumed = (learner_of(method, instances)[0] for _ in range(2))
    while unbroken.progress < 0.5:
        unbroken.advance()
    save_checkpoint(tmp_path / "half", {"learner": unbroken})
    load_checkpoint(tmp_path / "half", {"learner": resumed})
    first, second = (list(learner.learn().policy.parameters()) for learner in (unbroken, resumed))
    assert all(map(torch.equal, first, second))


@pytest.mark.parametrize(("method", "rule"), [("sage", "mo"), ("mappo", "greedy")])
def test_a_rule_stands_in_for_a_network_that_has_no_time(method, rule, monkeypatch):
    monkeypatch.setattr("offloom.dispatch.methods.learned.policies._NETWORK_S_A_PAIR", 1.0)
    instance = offloom.generate("dispatch")
    plan = offloom.plan(instance, method, time_limit_s=5)
    assert plan.metrics == offloom.plan(instance, rule).metrics
    assert "too short for the policy's network" in plan.notices[0]
    assert offloom.plan(instance, method).notices == []
