"""DSAC-T's experiments, on `ris`."""

from offloom.papers.dsac_t import results
from offloom.papers.dsac_t.budgets import BUDGETS
from offloom.papers.experiment import Paper

PAPER = Paper(
    "DSAC-T: Active Beyond-Diagonal RIS Empowered Heterogeneous Edge Computing: A Distributional "
    "Reinforcement Learning Approach",
    "ris",
    BUDGETS,
    [results.table_1, results.figure_3, results.figure_4],
    "The paper leaves open constants that set the scale of the reward, so only orders and "
    "relative gains compare. The paper interface is its own: channels in, and every coefficient "
    "out. The compact one is ours: summaries in, and a weight for each user's beam out. "
    "Below the paper preset, learners on the paper's interface are far from converged, so its "
    "verdicts say little of longer training. On the compact one nearly every plan is feasible, "
    "which leaves no room for a gain there.",
)
