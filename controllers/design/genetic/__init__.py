"""The genetic algorithm. It works on whole arrays, so that it costs less than a compiled fitness does."""

from controllers.design.genetic.recipe import Recipe
from controllers.design.genetic.search import Search, minimise

__all__ = ["Recipe", "Search", "minimise"]
