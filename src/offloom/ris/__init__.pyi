# ruff: noqa: TID252
from . import interfaces as interfaces
from .importers.channels import from_arrays as from_arrays
from .importers.files import import_channel_set as import_channel_set
from .importers.files import import_channels as import_channels
from .importers.variables import read_variables as read_variables
from .methods.exact import lower_bound as lower_bound
from .plan import evaluate as evaluate
