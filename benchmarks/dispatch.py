"""Speed and quality of `dispatch`: `python -m benchmarks.dispatch [SECTION]...`."""

import statistics
from functools import partial

import gymnasium
import numpy as np

import offloom
from benchmarks.harness import (
    duration,
    median_seconds,
    peak_memory_mb,
    print_table,
    run_sections,
    timed,
)
from offloom.dispatch.methods import strategies
from offloom.dispatch.methods.solvers import flow
from offloom.dispatch.model import pairs
from offloom.dispatch.model.assignment_costs import objective
from offloom.dispatch.scenarios import warmup

SEED = 500_000  # Nothing was tuned on seeds from here up.
TABLE_14 = (4, 6, 4), (8, 12, 8), (12, 18, 12), (16, 24, 16)


def rounds(size, count, **options):
    sizes = dict(zip(("sensors", "executors", "tasks"), size, strict=True))
    return [offloom.generate("dispatch", seed=SEED + n, **sizes, **options) for n in range(count)]


def plan_seconds(instance, method, budget_s=0.02, **options):
    return median_seconds(partial(offloom.plan, instance, method, **options), budget_s)


def against_scip():
    rows = []
    for size in TABLE_14:
        cases = rounds(size, 21)
        names = [list(strategies.STRATEGIES)[n % 5] for n in range(len(cases))]
        ours = statistics.fmean(map(plan_seconds, cases, names))
        scip = statistics.fmean(map(partial(plan_seconds, solver="scip"), cases, names))
        searches = [plan_seconds(case, "planner") for case in cases + rounds(size, 21, rounds=1)]
        times = map(duration, (scip, ours, statistics.fmean(searches), max(searches)))
        rows.append((size, *times, f"{scip / ours:.0f}x"))
    columns = "SCIP", "Strategy", "Planner", "Planner, slowest round", "SCIP / strategy"
    print_table("`offloom.plan`", ("Sensors, executors, tasks", *columns), rows)


def ortools_flow(gain, places, budget):
    """Builds the network, then returns a function that solves it and gives the total gain."""
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    (executors, tasks), (i, j) = gain.shape, np.nonzero(gain > 0)
    source, sink = executors + tasks, executors + tasks + 1
    tails = np.r_[i, np.full(executors, source), executors + np.arange(tasks), source]
    heads = np.r_[executors + j, np.arange(executors), np.full(tasks, sink), sink]
    capacities = np.r_[np.ones(len(i) + executors, int), places, budget]
    costs = np.r_[-np.rint(gain[i, j] * 1e8), np.zeros(executors + tasks + 1)].astype(int)
    network = SimpleMinCostFlow()
    network.add_arcs_with_capacity_and_unit_cost(tails, heads, capacities, costs)
    network.set_nodes_supplies(np.array([source, sink]), np.array([budget, -budget]))

    def solve():
        network.solve()
        return -network.optimal_cost() / 1e8

    return solve


def against_ortools():
    """Both get the same gains ready made, and building OR-Tools' network is not timed."""
    rows = []
    for size in (*TABLE_14, (20, 100, 70), (100, 1000, 1000)):
        ours = peer = 0.0
        cases = rounds(size, 15 if size[1] < 1000 else 5)
        for n, instance in enumerate(cases):
            budget, p_min, lambda_ = list(strategies.STRATEGIES.values())[n % 5]
            score = pairs.best_pairs(instance.arrays, True, p_min, lambda_).score
            gain = np.where(score > 0, score, -np.inf)
            limits = (
                strategies.task_places(instance.arrays, 0),
                strategies.scaled_budget(budget, size[1]),
            )
            solve, peer_solve = (
                partial(flow.best_assignment, gain, *limits),
                ortools_flow(gain, *limits),
            )
            sent = np.flatnonzero((chosen := solve()) >= 0)
            assert abs(gain[sent, chosen[sent]].sum() - peer_solve()) < 1e-5
            ours += median_seconds(solve, 0.02) / len(cases)
            peer += median_seconds(peer_solve, 0.02) / len(cases)
        rows.append((size, duration(peer), duration(ours), f"{peer / ours:.1f}x"))
    print_table("The solver", ("Sensors, executors, tasks", "OR-Tools", "Ours", "Ratio"), rows)


def large():
    rows = []
    for sensors in (8, 100, 667):
        [instance] = rounds((sensors, 1000, 1000), 1, rounds=1, scenario="BL")
        slowest = max(plan_seconds(instance, name, 0) for name in strategies.STRATEGIES)
        others = (plan_seconds(instance, name, 0) for name in ("greedy", "planner"))
        rows.append((sensors, *map(duration, (slowest, *others)), f"{peak_memory_mb():.0f} MB"))
    columns = "Sensors", "Slowest strategy", "Greedy", "Planner", "Peak memory of the process"
    print_table("1,000 executors and 1,000 tasks", columns, rows)


def site(executors, tasks, sensors=0, seed=SEED, task=None, executor=None, **fields):
    """A round as a user would write it: 10 km across, with weights from 1 to 10."""
    rng = np.random.default_rng(seed)

    def things(count, common):
        places = rng.uniform(0, 10_000, (count, 2)).tolist()
        return [{"id": str(n), "position_m": xy, **(common or {})} for n, xy in enumerate(places)]

    jobs = [{"weight": rng.uniform(1, 10)} | job for job in things(tasks, task)]
    lists = {"executors": things(executors, executor), "sensors": things(sensors, None)}
    return {"problem": "dispatch", "tasks": jobs, **lists, **fields}


def growth():
    rows = []
    for size in (750, 1500, 3000):
        [generated] = rounds((8, size, size), 1, rounds=1, scenario="BL")
        for name, instance in (
            ("user's", offloom.load(site(size, size))),
            ("generated", generated),
        ):
            if not rows:
                offloom.plan(instance)
            calls = (partial(offloom.plan, instance, m) for m in ("planner", "maxo", "greedy"))
            (best, planner_s), *others = map(timed, calls)
            hurried = offloom.plan(instance, time_limit_s=0.2).metrics["net_weight"]
            share = f"{hurried / best.metrics['net_weight']:.1%}"
            rows.append((size, name, *map(duration, (planner_s, *(s for _, s in others))), share))
    columns = "Executors and tasks", "Round", "Planner", "`maxo`", "Greedy", "Planner in 0.2 s"
    print_table("Growth", columns, rows)


def time_limits():
    """How far each method runs past its limit, packing and scoring included."""
    ties = {"mu_per_m": 0, "nu_per_m": 0, "levels_m": list(range(32))}
    shapes = {
        "3,000 x 3,000": partial(site, 3000, 3000),
        "5,000 x 2,000, scarce stock": partial(site, 5000, 2000, rounds_left=5),
        "200 x 50,000": partial(site, 200, 50_000),
        "5,000 x 40, teams of 5,000": partial(
            site, 5000, 40, task={"max_executors": 5000}, executor={"success": 0.01}
        ),
        "12 x 2,000, 5,000 sensors, 32 levels": partial(site, 12, 2000, 5000, params=ties),
        "5,000 x 30, 10 million links, 32 levels": partial(site, 5000, 30, 2000, params=ties),
        "40 x 25, for SCIP": partial(site, 40, 25, params={"launch_cost": 0, "cost_per_m": 0}),
        "100 x 100, for SCIP": partial(site, 100, 100, task={"max_executors": 1}),
        "240 x 240, for SCIP": partial(site, 240, 240, task={"max_executors": 1}),
    }
    methods = {name: (name, {}) for name in ("planner", "mo", "maxo", "greedy", "sage", "mappo")}
    methods |= {"exact": ("exact", {}), "mo in SCIP": ("mo", {"solver": "scip"})}
    for instance, method, options in warmup.warm_up_plans(offloom.methods("dispatch")):
        offloom.plan(instance, method, **options)

    def overrun(document, method, options, limit_s):
        instance = offloom.load(document)
        try:
            plan, taken_s = timed(
                partial(offloom.plan, instance, method, time_limit_s=limit_s, **options)
            )
        except offloom.InputError:  # Beyond the method's stated size.
            return None
        assert not plan.violations()
        return max(0.0, taken_s - limit_s)

    def row(name, document):
        cells = []
        for method, options in methods.values():
            through_scip = "SCIP" in name and (options or method == "exact")
            limits_s = (0.2, 5.0) if through_scip else (0.01, 0.5)
            found = [overrun(document, method, options, limit_s) for limit_s in limits_s]
            found = [seconds for seconds in found if seconds is not None]
            cells.append(f"{max(found):.2f}" if found else "refused")
        return name, *cells

    rows = (row(name, make()) for name, make in shapes.items())
    print_table("The worst overrun of `time_limit_s`, in seconds", ("Round", *methods), rows)


def play_day(seed, executors, stock, tasks, spread, rounds_left, **options):
    """The net weight earned by a fleet that meets new tasks of lognormal weight each round."""
    rng, earned = np.random.default_rng(seed), 0.0
    fleet = site(executors, 0, seed=rng, executor={"stock": stock})["executors"]
    for left in range(rounds_left, 0, -1):
        jobs = site(0, rng.poisson(tasks), seed=rng)["tasks"]
        jobs = [job | {"weight": rng.lognormal(0, spread)} for job in jobs]
        document = {"problem": "dispatch", "rounds_left": left, "executors": fleet, "tasks": jobs}
        plan = offloom.plan(document, **options)
        earned += plan.metrics["net_weight"]
        for i in plan.chains[:, 0]:
            fleet[i]["stock"] -= 1
    return earned


def stock_rules(seed=SEED, days=200):
    rows = []
    for day in (
        (2, 1, 2, 0.0, 20),
        (2, 1, 5, 1.0, 20),
        (4, 3, 1, 0.5, 10),
        (6, 2, 2, 0.0, 8),
        (6, 2, 6, 0.3, 8),
        (6, 2, 6, 1.0, 8),
        (8, 5, 4, 1.0, 8),
        (8, 6, 12, 0.5, 8),
    ):
        ours, *others = (
            np.array([play_day(seed + n, *day, price_factor=factor) for n in range(days)])
            for factor in (None, 0.0, 0.8)
        )
        leads = [(ours - other) / ours.mean() for other in others]
        cells = (f"{x.mean():+.1%} ± {1.96 * x.std(ddof=1) / days**0.5:.1%}" for x in leads)
        rows.append((*day, f"{ours.mean():.2f}", *cells))
    columns = "Executors", "Stock", "Tasks a round", "Spread", "Rounds", "Net weight"
    print_table("Keeping stock", (*columns, "Lead over never keeping", "Over scarcity"), rows)


def environments():
    rng = np.random.default_rng(SEED)
    single, agents = gymnasium.make("offloom/Dispatch-v0"), offloom.dispatch.parallel_env()
    batch = gymnasium.make_vec("offloom/Dispatch-v0", num_envs=256)
    for env in (single, agents, batch):
        env.reset(seed=SEED)

    def step_single():
        for action in rng.integers(5, size=2560):
            if single.step(action)[2]:
                single.reset()

    def step_batch():
        for actions in rng.integers(5, size=(10, 256)):
            batch.step(actions)

    def step_agents():
        for picks in rng.integers(9, size=(2560, 12)):
            agents.step(dict(zip(agents.agents, picks, strict=True)))
            if not agents.agents:
                agents.reset()

    forms = {"Single": step_single, "Batch of 256": step_batch, "PettingZoo": step_agents}
    rows = [(name, f"{2560 / median_seconds(step, 1):,.0f}") for name, step in forms.items()]
    print_table("Environments, resets included", ("Form", "Steps a second"), rows)


def optimality():
    def value(plan):
        return objective(plan.instance.arrays, plan.chains, plan.stock_prices)

    rows = []
    for size, count in (((8, 12, 8), 150), ((16, 24, 16), 45)):
        for rounds_left in (1, 8):
            values = [
                [value(offloom.plan(case, method)) for method in ("planner", "exact")]
                for case in rounds(size, count, rounds=rounds_left)
            ]
            gaps = np.array([1 - ours / best if best else 0 for ours, best in values])
            figures = f"{(gaps < 1e-8).sum()} of {count}", f"{gaps.mean():.4%}", f"{gaps.max():.3%}"
            rows.append((size, rounds_left, *figures))
    columns = "Sensors, executors, tasks", "Rounds left", "Optimal", "Mean gap", "Worst gap"
    print_table("The planner against `exact`", columns, rows)


def episodes():
    play = partial(offloom.compare, "dispatch", cases=6000, seed=SEED)
    plain, reserved, lossy = play(), play(method_options={"reserve": True}), play(lossy_links=True)
    by_scenario = plain.rows.pivot_table("reward", "method", "scenario")
    rows = [
        (
            f"`{own.method}`",
            f"{own.reward:.2f} ± {own.reward_ci95:.2f}",
            " / ".join(f"{by_scenario.loc[own.method, name]:.2f}" for name in ("HD", "RC", "BL")),
            f"{own.completed_weight:.2f}",
            f"{own.depleted:.0%}",
            *(f"{other.reward:.2f}; {other.completed_weight:.2f}" for other in others),
        )
        for own, *others in zip(
            *(c.table.itertuples() for c in (plain, reserved, lossy)), strict=True
        )
    ]
    columns = "Reward", "HD / RC / BL", "Completed weight", "Depleted"
    extra = "With reserve: reward; weight", "With `lossy_links`: reward; weight"
    print_table("6,000 episodes", ("Method", *columns, *extra), rows)


if __name__ == "__main__":
    run_sections(
        large,
        growth,
        time_limits,
        against_scip,
        against_ortools,
        environments,
        optimality,
        episodes,
        stock_rules,
    )
