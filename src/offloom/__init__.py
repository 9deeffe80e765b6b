"""Decide where computation runs at the network edge. `__init__.pyi` lists the public names."""

import lazy_loader

from offloom.catalog import register_environments

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_environments()
