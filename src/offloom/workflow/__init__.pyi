# ruff: noqa: TID252
import offloom.execution.cluster.onnx_code
import offloom.execution.errors
import offloom.execution.profiling.profile
import offloom.execution.running.run

from .checks.evaluation import evaluate as evaluate
from .checks.replay import replay as replay
from .env.batch import Batch as Batch
from .env.multi_agent import parallel_env as parallel_env
from .env.turns import turn_env as turn_env
from .importers.files import import_files as import_files
from .importers.tracks.files import read_tracks as read_tracks
from .problem import simulate as simulate

RunError = offloom.execution.errors.RunError
onnx_code = offloom.execution.cluster.onnx_code.onnx_code
profile = offloom.execution.profiling.profile.profile
run = offloom.execution.running.run.run
