# ruff: noqa: TID252
from .agents import parallel_env as parallel_env
from .importers.tables import import_tables as import_tables
from .model import evaluate as evaluate
