"""An actor that sees the channels and treats all users, and all cells, alike; and its critics.

Physics is built in. Each layer of the actor computes the MMSE combiners and takes a learned step,
and the critics are told the upload times that an action gives. What these are worth, the critics
learn from the rewards alone. A decision's time is that of its count of operations, so they are few.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from offloom.learn.common.continuous import StagedActor
from offloom.learn.common.networks import mlp
from offloom.ris.interfaces.real_form import FEATURES, RADIO_FEATURES, RealForm, real_form
from offloom.ris.training.radio import TINY, Radio, at_budget, user_parts
from offloom.ris.training.settings import RisSettings

Sizes = tuple[int, int, int]
Parts = dict[str, Tensor]
Rule = Mapping[str, Mapping[str, float]]
"""For each output of a layer, its first weights on the inputs. `one` is the constant."""

DEVIATION = 0.005
"""Of the exploration at the start. A surface tolerates little noise."""
_CHOICE_SCALE = 4 * DEVIATION
"""The offloading action for a saving of e times the price, which noise hardly ever overturns.

Under more noise the best policy would be to leave every doubtful user local.
"""
_OUTPUT_LIMIT, _LAG_LIMIT, _PRICE_LIMIT = 8.0, 4.0, 3.0
_LAG_SCALE = 3.0
_LARGEST_COEFFICIENT = 0.9

# `power` is a logit. A user's `weight` in the objective and the size of its `beam` are logarithms.
_START: Rule = {
    "weight": {},
    "power": {"near": -2.0, "sector": 2.0, "one": -1.0},
    "beam": {"bits": 0.5},
    "sight": {"first": 2.0, "one": -2.0},
}
# `lag` is how much longer a user's upload takes than the others'.
_MEASURES = ("lag", "log_rate", "log_error")
_STEP: Rule = {
    "weight": {"weight": 0.5, "lag": 0.67, "log_error": -0.3},
    "power": {"power": 1.0, "lag": 0.33},
    "beam": {"beam": 1.0, "lag": 0.1},
    "along_slope": {"one": -0.7},
    "along_channel": {},
}


def _tensors(observation: Tensor, sizes: Sizes) -> RealForm:
    matrices = real_form(observation.detach().cpu().contiguous().numpy(), sizes)
    # A copy has PyTorch's alignment, on which the last bits of a product can depend.
    return RealForm._make(torch.tensor(each, device=observation.device) for each in matrices)


def _both_rows(values: Tensor) -> Tensor:
    """[batch, users] as a column with two rows for each user."""
    return values.repeat_interleave(2, 1)[..., None]


def _norm(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=-1, keepdim=True).clamp(min=TINY**0.5)


class _Layer(nn.Module):
    """Each user's outputs, from its own inputs and their mean. It starts close to a linear rule."""

    def __init__(self, inputs: Sequence[str], carried: int, width: int, rule: Rule) -> None:
        super().__init__()
        count = len(inputs) + carried
        self.encode, self.context = nn.Linear(count, width), nn.Linear(width, width)
        self.mix = nn.Linear(width, width, bias=False)
        self.rule = nn.Linear(count, len(rule))
        self.correct = nn.Linear(width, len(rule), bias=False)
        with torch.no_grad():
            self.correct.weight *= 0.1
            self.rule.weight.zero_()
            for row, weights in enumerate(rule.values()):
                self.rule.bias[row] = weights.get("one", 0.0)
                for at, name in enumerate(inputs):
                    self.rule.weight[row, at] = weights.get(name, 0.0)

    def forward(self, inputs: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        """`mean` is a row of weights for the users. Returns their codes and their outputs."""
        codes = self.encode(inputs).relu()
        codes = (self.mix(codes) + self.context(mean @ codes)).relu()
        return codes, (self.correct(codes) + self.rule(inputs)).clamp(-_OUTPUT_LIMIT, _OUTPUT_LIMIT)


class EquivariantPolicy(nn.Module):
    """The `paper` action, from the matrices of a `RealForm`. This is what is exported."""

    def __init__(self, settings: RisSettings) -> None:
        super().__init__()
        self.steers, width = settings.surface == "learned", settings.actor_width
        self.chooser = _Layer((*RADIO_FEATURES, "crowd"), 0, width, {"price": {}})
        self.start = _Layer((*FEATURES, "crowd", "first"), 0, width, _START)
        before = [_START, *[_STEP] * settings.actor_layers][:-1] if self.steers else []
        self.steps = nn.ModuleList(_Layer((*_MEASURES, *x), width, width, _STEP) for x in before)

    def forward(self, **matrices: Tensor) -> Tensor:
        form = RealForm(**{"costs": None, **matrices})
        parts = user_parts(form)
        choice = self.choose(parts)
        return torch.cat([choice[..., ::2, 0], self.serve(form, parts, choice)], -1).tanh()

    def choose(self, parts: Parts) -> Tensor:
        """Who offloads: positive where the saving exceeds a learned price."""
        likely = parts["worth"].sigmoid()
        rows = likely.sum(-2, keepdim=True) + 0.2
        crowd = (rows / parts["antennas"]).log()
        price = self.chooser(torch.cat([parts["radio_features"], crowd], -1), (likely / rows).mT)[1]
        # A bounded price leaves some users near the threshold, where exploration reaches them.
        return _CHOICE_SCALE * (parts["worth"] - _PRICE_LIMIT * (price / _PRICE_LIMIT).tanh())

    def serve(self, form: RealForm, parts: Parts, choice: Tensor) -> Tensor:
        """The powers, shares and coefficients, before tanh, for those whom `choice` offloads."""
        sends = (choice > 0).to(form.users.dtype)
        rows = sends.sum(-2, keepdim=True).clamp(min=2)
        senders, rank, mean = rows / 2, form.earlier @ sends, (sends / rows).mT
        inputs = [parts["features"], (senders / parts["antennas"]).log(), (1 - rank).relu()]
        codes, outputs = self.start(torch.cat(inputs, -1), mean)
        surface = []
        if self.steers:
            # A wave for each sender: orthogonal across the antennas, or else evenly spread.
            frequency = rank / torch.maximum(senders, parts["antennas"])
            waves = (frequency @ form.turns + form.phases).cos() @ form.filter
            radio = Radio(form, parts, sends)
            theta, outputs = self._steer(radio, waves, parts["bits"], mean, codes, outputs)
            theta = theta.flatten(-2)
            largest = theta.abs().amax(-1, keepdim=True).clamp(min=TINY)
            surface = [(theta * (_LARGEST_COEFFICIENT / largest)).atanh()]
        power = outputs[..., ::2, 1]
        # The shares stay equal. They count only in a pool that is too full, which `forced` avoids.
        return torch.cat([power / 2, power * 0, *surface], -1)

    def _steer(
        self,
        radio: Radio,
        waves: Tensor,
        bits: Tensor,
        mean: Tensor,
        codes: Tensor,
        outputs: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """θ is a sum of matched beams, one a sender, and each layer turns and scales them."""
        form, noise = radio.form, None
        _, logit, beam, sight = outputs.split(1, -1)
        aims = waves / _norm(waves) + form.sight * sight.exp()
        aims = aims / _norm(aims)
        lead = _LAG_SCALE * (form.swap @ form.swap + mean)  # The square of `swap` is -I.
        lag_of_bits = lead @ -bits

        def surface() -> tuple[Tensor, Tensor]:
            power, beams = radio.power(logit.sigmoid()), radio.beams(aims * beam.exp())
            return at_budget(beams / radio.inputs(power), beams), power

        for step in self.steps:
            theta, power = surface()
            if noise is None:  # It hardly changes from layer to layer.
                noise = radio.noise(theta.detach())
            signals = radio.signals(theta, power)
            combiners, log_error = radio.receive(signals, noise)
            log_rate = (-log_error).log()
            lag = (lead @ log_rate + lag_of_bits).clamp(-_LAG_LIMIT, _LAG_LIMIT)
            codes, outputs = step(torch.cat([lag, log_rate, log_error, outputs, codes], -1), mean)
            weight, logit, beam, along_slope, along_channel = outputs.split(1, -1)
            # The way, for each sender's signal, in which the weighted errors fall fastest.
            weighted = weight.exp() * combiners
            slope = (weighted - signals @ (combiners.mT @ weighted)) @ form.noise
            aims = aims + slope * (along_slope.exp() / _norm(slope))
            aims = aims + signals * (along_channel / _norm(signals))
        return surface()[0], outputs


class EquivariantActor(StagedActor):
    """The policy on a batch of observations. It serves the users whom exploration offloads."""

    def __init__(self, settings: RisSettings, sizes: Sizes, outputs: int) -> None:
        super().__init__()
        self.sizes, self.policy = sizes, EquivariantPolicy(settings)
        start = torch.tensor(math.log(DEVIATION))
        self.log_deviation = nn.Parameter(start) if outputs == 2 else None

    def forward(
        self, observation: Tensor, explore: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        form = _tensors(observation, self.sizes)
        parts = user_parts(form)
        choice = self.policy.choose(parts)[:, ::2, 0]
        taken = _both_rows(explore(self._outputs(choice)) if explore else choice)
        return self._outputs(torch.cat([choice, self.policy.serve(form, parts, taken)], 1))

    def _outputs(self, means: Tensor) -> Tensor:
        if self.log_deviation is None:
            return means
        return torch.cat([means, self.log_deviation.expand_as(means)], 1)


def _log_sum(terms: Tensor) -> Tensor:
    return (terms.sum(1) + 0.01).log()


class EquivariantCritics(nn.Module):
    """Two values: of who offloads, before the radio is known, and then of the upload times.

    A change of the senders is worth little under the beams that were made for others. So the
    first value alone has a slope in the offloading. A random surface has only the first.
    """

    def __init__(self, settings: RisSettings, sizes: Sizes, copies: int, outputs: int) -> None:
        super().__init__()
        self.sizes, self.copies, self.steers = sizes, copies, settings.surface == "learned"
        hidden, activation = settings.hidden, settings.activation
        inputs = len(RADIO_FEATURES) + (not self.steers)
        width = (inputs, *hidden)[-1]
        self.encoder = mlp([inputs, *hidden[-1:], 1], activation, copies)[:-1]
        self.of_senders = mlp([width + 6, *hidden, outputs], activation, copies)
        self.of_times = mlp([4, *hidden, outputs], activation, copies) if self.steers else None

    def forward(self, observation: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        form, users = _tensors(observation, self.sizes), self.sizes[0]
        parts, copies = user_parts(form), 1 if first_only else self.copies
        choice, power = action[:, :users, None], action[:, users : 2 * users, None]
        # The choice is a step, so it takes the slope of a sigmoid.
        soft = (choice / DEVIATION).sigmoid()
        sends = (choice > 0) + (soft - soft.detach())
        local, edge, upload, urgency = form.costs.split(1, 2)
        computing, senders = _log_sum(sends * edge + (1 - sends) * local), sends.sum(1) + 1
        features = parts["radio_features"][:, ::2]
        rows = features if self.steers else torch.cat([features, power], 2)
        codes = self.encoder(rows.flatten(0, 1).expand(copies, -1, -1)).unflatten(1, rows.shape[:2])
        site = features[:, 0, RADIO_FEATURES.index("onward") :]
        totals = torch.cat([computing, _log_sum(sends * upload) - 1, senders.log() - 2, site], 1)
        pooled = (codes * sends).sum(2) / senders
        values = [self.of_senders(torch.cat([pooled, totals.expand(copies, -1, -1)], 2))]
        if self.of_times:
            per_nat = _inverse_rates(form, parts, action)
            seen = [computing.detach(), _log_sum(per_nat * upload / senders.detach()[:, None])]
            seen += [((per_nat * each).amax(1) + 0.01).log() for each in (upload, urgency)]
            values.append(self.of_times(torch.cat(seen, 1).expand(copies, -1, -1)))
        return torch.stack(values, 1)


def _inverse_rates(form: RealForm, parts: Parts, action: Tensor) -> Tensor:
    """1 / ln(1 + SINR) for each sender, and 0 for the others."""
    users = form.costs.shape[1]
    sends = _both_rows(action[:, :users] > 0).to(action.dtype)
    radio, theta = Radio(form, parts, sends), action[:, 3 * users :].unflatten(1, (2, -1))
    power = radio.power(_both_rows(action[:, users : 2 * users] + 1) / 2)
    theta = at_budget(theta, theta * radio.inputs(power))
    return (-sends / radio.receive(radio.signals(theta, power), radio.noise(theta))[1])[:, ::2]
