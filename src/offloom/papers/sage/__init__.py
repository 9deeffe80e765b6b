"""SAGE's experiments, on `dispatch`."""

from offloom.papers.experiment import Paper
from offloom.papers.sage import ablations, results, solver
from offloom.papers.sage.budgets import BUDGETS

PAPER = Paper(
    "SAGE: Scene-Adaptive Task Offloading in Heterogeneous Edge Networks via Graph Neural "
    "Network-Enhanced Deep Reinforcement Learning",
    "dispatch",
    BUDGETS,
    [
        ablations.table_2,
        solver.table_3,
        results.table_7,
        results.table_8,
        results.table_9,
        results.figure_4,
        ablations.table_10,
        ablations.figure_5,
        ablations.table_11,
        ablations.table_12,
        ablations.table_13,
        solver.table_14,
        results.figure_6,
        results.table_15,
    ],
    "The simulator, the networks and MAPPO are ours, written from the paper's text, so a claim "
    "that fails here may hold in the authors' own. The constants that the paper leaves open were "
    "fitted to the rows of Tables 7 and 9 that involve no learning, so agreement there is "
    "calibration and not evidence. In our reading executors never move between rounds, and SAGE's "
    "loss is Huber's. The paper's intervals follow from its deviations over 60 episodes, or 20 in "
    "a scenario.",
)
