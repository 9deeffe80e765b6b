"""An actor's weights playing the turn-taking game in one kernel, for plans and for training.

Each pick depends on the one before, and a call of ONNX Runtime or PyTorch for each would take
several times as long as all the rest. `training/turn_networks.py` has the same layers for their
gradients, and a test holds the two together.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.learned.turns.features import (
    FEATURES,
    OMENS,
    SHORTLIST,
    foresee,
    observe,
)
from offloom.workflow.methods.learned.turns.game import Game, place, start


class Actor(NamedTuple):
    """The layers, each [inputs + 1, outputs] with its biases last, and room for their sums."""

    embed: np.ndarray
    from_row: np.ndarray
    from_memory: np.ndarray
    """It has no rows in an actor without a GRU."""
    gate: np.ndarray
    """From the memory to `slopes`, further weights on a row's features."""
    score: np.ndarray
    """[objective, width + features]"""
    memory: np.ndarray
    sums: np.ndarray
    """[2, gates x width]"""
    mean_row: np.ndarray
    slopes: np.ndarray
    nodes: np.ndarray


class Picks(NamedTuple):
    """What an actor saw and did at each step, as [steps, ...]. A single step is written over."""

    rows: np.ndarray
    omens: np.ndarray
    offered: np.ndarray
    """How many of the rows count."""
    logits: np.ndarray
    noise: np.ndarray
    """Added to the logits before the greatest is taken."""
    action: np.ndarray
    reward: np.ndarray


def new_actor(weights: np.ndarray, width: int, recurrent: bool) -> Actor:
    """The actor of these flat weights. Raises `ValueError` if there are too many or too few."""
    gates = 3 * width if recurrent else width
    shapes = (FEATURES + 1, width), (FEATURES + 1, gates), (recurrent * (width + 1), gates)
    layers, first, weights = [], 0, np.array(weights, np.float32).ravel()
    for shape in (*shapes, (width + 1, FEATURES)):
        layers.append(weights[first : (first := first + math.prod(shape))].reshape(shape))
    layers.append(weights[first:].reshape(2, width + FEATURES))
    layers += [np.zeros(shape, np.float32) for shape in (width, (2, gates), FEATURES, FEATURES)]
    return Actor._make([*layers, np.zeros(SHORTLIST, np.int64)])


def new_picks(*shape: int) -> Picks:
    """Room for the picks of so many steps, or plays and steps, without noise."""
    rows = np.zeros((*shape, SHORTLIST, FEATURES), np.float32)
    logits, noise = np.zeros((2, *shape, SHORTLIST), np.float32)
    offered, action = np.zeros((2, *shape), np.int64)
    return Picks(rows, np.zeros((*shape, OMENS)), offered, logits, noise, action, np.zeros(shape))


@kernel(allocates=False)
def play(arrays: Arrays, game: Game, actor: Actor, picks: Picks, first: int, end: int) -> int:
    """Play these steps, of which step 0 starts the game. Gives a stranded task or `NOBODY`."""
    if first == 0:
        start(arrays, game)
    for step in range(first, end):
        task, at = game.order[step], min(step, len(picks.action) - 1)
        offered = observe(arrays, game, task, actor.nodes, picks.rows[at])
        if offered == 0:
            return task
        if len(picks.action) > 1:
            foresee(arrays, game, task, actor.nodes[0], picks.omens[at])
        logits, noise, pick = picks.logits[at], picks.noise[at], 0
        _remember(actor, picks.rows[at, :offered], game.outlook[task].turn_done == 0)
        _affine(actor.gate, actor.memory, actor.slopes)
        for row in range(offered):
            logits[row] = _logit(actor, picks.rows[at, row], 1 if arrays.goal.makespan else 0)
            if logits[row] + noise[row] > logits[pick] + noise[pick]:
                pick = row
        picks.offered[at], picks.action[at] = offered, pick
        picks.reward[at] = place(arrays, game, task, actor.nodes[pick])
    return NOBODY


@kernel(allocates=False, internal=True, vectorised=True)
def _affine(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    for column in range(layer.shape[1]):
        outputs[column] = layer[len(inputs), column]
    for row in range(len(inputs)):
        value = inputs[row]
        for column in range(layer.shape[1]):
            outputs[column] += value * layer[row, column]


@kernel(allocates=False, internal=True, inlined=True)
def _sigmoid(value: np.float32) -> np.float32:
    return np.float32(1) / (np.float32(1) + np.exp(-value))


@kernel(allocates=False, internal=True)
def _remember(actor: Actor, rows: np.ndarray, afresh: bool) -> None:
    """Renew the memory from the mean row, as PyTorch's GRU does, or else as tanh(Linear)."""
    memory, new, old, width = actor.memory, actor.sums[0], actor.sums[1], len(actor.memory)
    actor.mean_row[:] = 0
    for row in rows:
        for column in range(FEATURES):
            actor.mean_row[column] += row[column] * np.float32(1 / len(rows))
    _affine(actor.from_row, actor.mean_row, new)
    if len(actor.from_memory) == 0:
        for unit in range(width):
            memory[unit] = 2 * _sigmoid(new[unit] + new[unit]) - 1
        return
    if afresh:
        memory[:] = 0
    _affine(actor.from_memory, memory, old)
    for unit in range(width):
        reset = _sigmoid(new[unit] + old[unit])
        keep = _sigmoid(new[width + unit] + old[width + unit])
        total = new[2 * width + unit] + reset * old[2 * width + unit]
        memory[unit] = keep * memory[unit] + (1 - keep) * (2 * _sigmoid(total + total) - 1)


@kernel(allocates=False, internal=True, vectorised=True)
def _logit(actor: Actor, row: np.ndarray, objective: int) -> np.float32:
    hidden, score, width, logit = (
        actor.sums[0],
        actor.score[objective],
        len(actor.memory),
        np.float32(0),
    )
    _affine(actor.embed, row, hidden)
    for unit in range(width):
        logit += max(hidden[unit] + actor.memory[unit], np.float32(0)) * score[unit]
    for column in range(FEATURES):
        logit += row[column] * (score[width + column] + actor.slopes[column])
    return logit
