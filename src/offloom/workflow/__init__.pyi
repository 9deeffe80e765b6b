# ruff: noqa: TID252
from .env.batch import Batch as Batch
from .env.multi_agent import parallel_env as parallel_env
from .importers.files import import_files as import_files
from .importers.tracks import read_tracks as read_tracks
from .model.scoring import evaluate as evaluate
from .model.scoring import replay as replay
