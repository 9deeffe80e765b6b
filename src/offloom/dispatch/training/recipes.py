"""The recipes of SAGE and MAPPO."""

from offloom.dispatch.training import mappo, sage

RECIPES = {"sage": sage.RECIPE, "mappo": mappo.RECIPE}
