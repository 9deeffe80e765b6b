# ruff: noqa: TID252
from . import model as model
from .env.multi_agent import parallel_env as parallel_env
from .importers.tables import import_tables as import_tables
from .plan import evaluate as evaluate
