"""Rounds of the turn-taking game as the team learners take them, played in the compiled game."""

from collections.abc import Callable

import numpy as np
from torch import nn

from offloom.learn.teams import CompiledTeams, Rollout, View
from offloom.workflow.arrays import Arrays
from offloom.workflow.env.simulated_reward import Board, corrections
from offloom.workflow.methods.learned.turns.features import SHORTLIST
from offloom.workflow.methods.learned.turns.game import new_game
from offloom.workflow.methods.learned.turns.play import Actor, Picks, new_actor, new_picks, play
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.training.settings import GameSettings
from offloom.workflow.training.turn_networks import TurnActor

Source = Callable[[int, int], list[Board]]
"""From a seed and a count, so many instances."""

_LARGEST_OMEN = 20.0
_LEAST_SPREAD = 1e-3
"""Of returns, in which HEFT's is about -1. Smaller differences are not scaled up any further."""


class TurnTeams(CompiledTeams):
    """Plays each instance several times, and rewards a play for its lead over the others.

    Instances differ far more than policies do, so that is a better baseline than a critic alone.
    """

    def __init__(self, source: Source, settings: GameSettings) -> None:
        self.source, self.settings = source, settings

    def rollout(self, actor: nn.Module, seed: int, rng: np.random.Generator | None) -> Rollout:
        envs, compiled = self.settings.envs, self._compiled(actor)
        groups = np.array_split(np.arange(envs), max(1, envs // self.settings.plays))
        instances = self.source(seed, len(groups))
        picks = new_picks(envs, max(len(x.arrays.tasks) for x in instances) + 1)
        if rng:
            picks.noise[:] = -np.log(
                rng.standard_exponential(picks.noise.shape, np.float32) + 1e-30
            )
        for (arrays, simulated), group in zip(instances, groups, strict=True):
            game = new_game(arrays, self.settings.fairness)
            for env in group:
                play(arrays, game, compiled, Picks(*(x[env] for x in picks)), 0, len(game.order))
                if simulated:
                    guess = game.schedule, game.accounts, game.fairness, game.loss_scale
                    picks.reward[env, len(game.order) - 1] += corrections(simulated, *guess)[
                        0
                    ].mean()
        returns = picks.reward.sum(axis=1)
        for alike in (slice(x[0], x[-1] + 1) for x in groups if len(x) > 1):
            spread = returns[alike].std() + _LEAST_SPREAD
            for figures in (picks.reward[alike], picks.omens[alike]):
                figures[:] = (figures - figures.mean(axis=0)) / spread
        rows, omens, offered, logits, _, action, reward = (
            x.swapaxes(0, 1)[:, :, None] for x in picks
        )
        mask = np.arange(SHORTLIST) < offered.clip(1)[..., None]
        view = View(rows, mask, omens[:, :, 0].clip(-_LARGEST_OMEN, _LARGEST_OMEN), offered > 0)
        return Rollout(view, logits[:-1], action[:-1], reward[:-1], returns)

    def schedule(self, actor: nn.Module, arrays: Arrays) -> Schedule:
        """What the actor's likeliest picks make of an instance."""
        game = new_game(arrays)
        play(arrays, game, self._compiled(actor), new_picks(1), 0, len(game.order))
        return game.schedule

    def _compiled(self, actor: nn.Module) -> Actor:
        assert isinstance(actor, TurnActor)
        weights = actor.flat_weights().detach().cpu().numpy()
        return new_actor(weights, self.settings.width, self.settings.recurrent)
