"""RMAPPO's experiments, on `workflow`."""

from offloom.papers.experiment import LearningScore, Paper
from offloom.papers.rmappo import fairness, learning, prediction
from offloom.papers.rmappo.budgets import BUDGETS

PAPER = Paper(
    "RMAPPO: Fairness-Aware Task Offloading Based on Location Prediction in Collaborative Edge "
    "Networks",
    "workflow",
    BUDGETS,
    [
        learning.figure_5,
        learning.figure_6,
        learning.figure_7,
        learning.figure_8,
        fairness.figure_9,
        fairness.figure_10,
        fairness.figure_11,
        prediction.prediction,
    ],
    "The paper's tables of constants were not available, and its text gives only percentages, so "
    "those stand beside ours. Its reward rises where our loss falls, and its deviation of rewards "
    "is our cost std: the deviation of the robots' costs.",
    LearningScore("evaluation/loss", higher_is_better=False),
)
