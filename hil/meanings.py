"""What a key means, from the docstring under it in its model.

pydantic can collect these as each model is defined, but that takes a quarter of a small command's time.
"""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise

from pydantic import BaseModel


def meaning(model: type[BaseModel], key: str) -> str:
    """On one line. Empty if there is none."""
    owner = next(kind for kind in model.__mro__ if key in inspect.get_annotations(kind))
    return " ".join((model.model_fields[key].description or _docstrings(owner).get(key, "")).split())


@cache
def _docstrings(owner: type) -> dict[str, str]:
    try:
        body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
    except (OSError, SyntaxError):
        # A user's block may come from a record, and have no file.
        return {}
    found = {}
    for pair in pairwise(ast.iter_child_nodes(body)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                found[key] = text
    return found
