"""The routes by which an operator steers."""

import asyncio
import json

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict

from hil.api.access import Json, Routes, Who
from hil.api.door import Door
from hil.api.tokens import ROLES
from hil.command import Answer, Command, commands
from hil.errors import Mistake

BETWEEN_QUESTIONS = 0.05
"""Seconds. They are put one at a time, so no number of viewers can crowd out the scan or the planner."""
_STATES = {
    "arm": "Start writing. Refused, with the reasons, while anything stands in the way.",
    "disarm": "Write the safe values, and return to monitoring once they are confirmed.",
    "reset": "Clear a trip, which leads to monitoring.",
}


class Target(BaseModel, extra="forbid"):
    group: str | None = None
    """By default, all."""


def routes(door: Door) -> list[Routes]:
    by_role = {role: Routes(role) for role in ROLES}
    turn = asyncio.Lock()

    async def ask(question: Command, arguments: Answer, who: str) -> Answer:
        # Looking for the nearest name takes longer than a fast scan.
        if mistakes := list(question.mistakes(door.status.rig)):
            raise Mistake(*mistakes)
        await turn.acquire()
        try:
            return await door.inside(door.supervisor.command(question.verb, arguments, who))
        finally:
            asyncio.get_running_loop().call_later(BETWEEN_QUESTIONS, turn.release)

    def offer_state(verb: str, description: str) -> None:
        async def enter(who: Who, target: Target = Target()) -> Response:  # noqa: B008
            await door.inside(door.supervisor.command(verb, target.model_dump(), who.name))
            return Json(door.status.full())

        by_role["operator"].post(f"/{verb}", name=verb, description=description)(enter)

    def offer(kind: type[Command]) -> None:
        # FastAPI and a deferred build together give a false warning.
        built = type(kind.__name__, (kind,), {"model_config": ConfigDict(defer_build=False), "__doc__": kind.__doc__})

        async def obey(who: Who, request: Request, command: built) -> Answer:  # type: ignore[valid-type]
            # As they were sent, since a model's dump is not always its input.
            arguments = json.loads(await request.body())
            if kind.role == "viewer":
                return await ask(command, arguments, who.name)
            return await door.inside(door.supervisor.command(kind.verb, arguments, who.name))

        by_role[kind.role].post(f"/{kind.verb}", name=kind.verb, description=kind.__doc__)(obey)

    for verb, description in _STATES.items():
        offer_state(verb, description)
    for kind in commands().values():
        offer(kind)
    return list(by_role.values())
