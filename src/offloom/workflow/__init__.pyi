# ruff: noqa: TID252
from .batch import Batch as Batch
from .env import parallel_env as parallel_env
from .importers.files import import_files as import_files
from .importers.tracks import read_tracks as read_tracks
from .scoring import evaluate as evaluate
from .scoring import replay as replay
