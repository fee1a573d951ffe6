"""Compiles a plain function for offline work, with the engine's cache and its guard against stale code."""

from collections.abc import Callable
from typing import Any

from controllers.execution.compiler import kernels


def compiled(function: Callable[..., Any], signature: str) -> Any:
    """The function and the plain helpers that it calls, for a signature in Numba's spelling."""
    names = kernels._jitted(function, kernels._digest(function), False, {}).py_func.__globals__
    return kernels._outer_loop(function.__name__.strip("_").replace("_", " "), function, signature, names)
