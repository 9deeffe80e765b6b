# ruff: noqa: TID252
from . import dispatch as dispatch
from . import ris as ris
from . import workflow as workflow
from .api import check as check
from .api import generate as generate
from .api import load as load
from .api import methods as methods
from .api import plan as plan
from .core.errors import InputError as InputError
from .core.errors import NoPlanError as NoPlanError
from .papers.reproduce import reproduce as reproduce
from .study.comparison import compare as compare
from .study.methods import Entry as Entry
from .study.storage import Comparison as Comparison
from .study.training import train as train
