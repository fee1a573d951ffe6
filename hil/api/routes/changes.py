"""The routes that change a running rig's files."""

from typing import Any, Literal

from pydantic import BaseModel

from hil.api.access import Routes, Who
from hil.api.door import Door

LARGEST_RIG = 32_000_000


class Rollback(BaseModel, extra="forbid", use_attribute_docstrings=True):
    how: Literal["check", "swap"] = "swap"
    """With "check" it only gives the difference."""
    expected: int | None = None
    """It is refused unless this version is the one that runs."""


class Change(BaseModel, extra="forbid", use_attribute_docstrings=True):
    path: str
    """The rig file, as an absolute path. Nothing is read from there."""
    files: dict[str, str]
    """The text of that file and of each that it names, by absolute path."""
    overrides: list[str] = []
    """As --set gives them."""
    how: Literal["check", "shadow", "swap"] = "swap"
    """With "check" it only gives the difference. With "shadow" it runs beside the present one, writing nothing."""
    expected: int | None = None
    """It is refused unless this version is the one that runs."""


class Nothing(BaseModel, extra="forbid"):
    pass


def routes(door: Door) -> list[Routes]:
    router = Routes("operator", LARGEST_RIG)

    @router.post("/apply")
    async def apply(change: Change, who: Who) -> dict[str, Any]:
        """Swap in another version between two scans. An operator may change only setpoints' values and programs."""
        packed = change.model_dump(include={"path", "files", "overrides"})
        return await door.inside(door.applying.apply(packed, who, change.how, change.expected))

    @router.post("/rollback")
    async def rollback(change: Rollback, who: Who) -> dict[str, Any]:
        """Return to the version before, by the same rules."""
        return await door.inside(door.applying.apply(None, who, change.how, change.expected))

    @router.post("/end-shadow")
    async def end_shadow(_: Nothing, who: Who) -> dict[str, Any]:
        """End the shadow, and give its last comparison."""
        return await door.inside(door.applying.end_shadow(who))

    return [router]
