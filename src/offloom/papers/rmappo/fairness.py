"""What fairness buys and costs, in the paper's form and in ours."""

from offloom.papers.claims import Claim, above, below, every, of_our_variant
from offloom.papers.evidence import Score
from offloom.papers.experiment import Arm, Experiment
from offloom.papers.rmappo.budgets import PAPER_ALPHA, Budget
from offloom.papers.rmappo.published import FAIRNESS_EFFECTS
from offloom.papers.views import by_x, chart, means

_FORMS = ("running-average", "alpha")
_ABOUT = (
    "The running-average form is the paper's Eq. 45. The alpha form is ours: it rewards the "
    "fall of the alpha-fair loss itself. The planner minimises that loss, with alpha 0 for no "
    "fairness."
)


def _marked(claims: list[Claim]) -> list[Claim]:
    return [marked for x in claims for marked in of_our_variant([x], x.text.endswith("(alpha)"))]


def figure_9(budget: Budget) -> Experiment:
    """How evenly the robots' costs fall at each alpha."""
    planners = [budget.fixed("planner", x, alpha=x) for x in (0, *budget.alphas)]
    unfair = [budget.learner(method, "none", x=0) for method in budget.learners]
    # The claims are about RMAPPO, so the others' further alphas get one seed, in the paper's form.
    fair = {
        form: [
            budget.learner(m, form, x=x, alpha=x, seeds=None if claimed else 1)
            for x in budget.alphas
            for m in budget.learners
            if (claimed := m == "rmappo" or x == PAPER_ALPHA) or form != "alpha"
        ]
        for form in _FORMS
    }

    def best(form: str) -> Claim:
        own = {arm.x: Score(arm, "cost_std") for arm in unfair + fair[form] if arm.name == "rmappo"}
        chosen = own.pop(PAPER_ALPHA)
        parts = [below(f"against {x:g}", chosen, other) for x, other in own.items()]
        return every(f"RMAPPO's costs are most even at alpha 0.3 ({form})", "in a figure", parts)

    panels = [
        by_x("lines", unfair + fair[form] + planners, "cost_std", "alpha", title=form)
        for form in _FORMS
    ]
    return Experiment(
        "Figure 9: the deviation of costs, by alpha",
        sum(fair.values(), unfair + planners),
        [_ABOUT, chart("Learners are trained at each alpha.", panels)],
        [best("running-average"), *of_our_variant([best("alpha")])],
    )


def _before_and_after(budget: Budget) -> dict[tuple[str, str], Arm]:
    """Each form is a series, over the methods."""
    arms = {
        (method, form): budget.learner(method, form, name=form, x=method)
        for method in budget.learners
        for form in ("none", *_FORMS)
    }
    for form, alpha in (("none", 0), ("alpha", PAPER_ALPHA)):
        arms["planner", form] = Arm(form, "planner", budget.cases, {"alpha": alpha}, x="planner")
    return arms


def _chart_and_table(arms: list[Arm], metrics: list[str]) -> list:
    panels = [by_x("bars", arms, metric, "") for metric in metrics]
    table = means(
        "The same, as figures.", arms, metrics, x="method", name="-table", rows="fairness"
    )
    return [chart("By the form of fairness, at alpha 0.3.", panels), table]


def figure_10(budget: Budget) -> Experiment:
    """What fairness does to each learner's latency and energy."""
    arms = _before_and_after(budget)
    claims = [
        (above if sizes[method] > 0 else below)(
            f"Fairness {'raises' if sizes[method] > 0 else 'lowers'} {method}'s {word} ({form})",
            Score(arms[method, form], metric),
            Score(arms[method, "none"], metric),
            abs(sizes[method]),
        )
        for form in _FORMS
        for metric, (word, sizes) in FAIRNESS_EFFECTS.items()
        for method in budget.learners
    ]
    listed = [*arms.values()]
    title = "Figure 10: the price of fairness"
    return Experiment(title, listed, _chart_and_table(listed, [*FAIRNESS_EFFECTS]), _marked(claims))


def figure_11(budget: Budget) -> Experiment:
    """What fairness does to the deviation of the robots' costs."""
    arms = _before_and_after(budget)
    claims = [
        below(
            f"Fairness lowers RMAPPO's deviation of costs ({form})",
            Score(arms["rmappo", form], "cost_std"),
            Score(arms["rmappo", "none"], "cost_std"),
            0.72,
        )
        for form in _FORMS
    ]
    listed = [*arms.values()]
    title = "Figure 11: the deviation of costs, with and without fairness"
    return Experiment(title, listed, _chart_and_table(listed, ["cost_std"]), _marked(claims))
