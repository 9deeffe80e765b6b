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
    "relative gains compare. Its claims are judged on its own interface: channels, tasks and "
    "resources in, and every coefficient out, with the pools as caps. It gives no networks, so all "
    "four learners get our equivariant actor, which has the MMSE receiver built in and does much "
    "of the work untrained. That may hide differences that a harder task would show. No action "
    "changes the next scenario, so we train on episodes of one step, which leaves little for twin "
    "critics or a return distribution to mend. Flat networks on the same interface, and our "
    "compact interface, are counted apart. Where every plan is feasible there is no room for a "
    "gain in feasibility.",
)
