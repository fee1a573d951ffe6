"""The organization tier's desk: takes tasks from operators, and keeps what it has learned over a restart."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from controllers.coordination import dispatcher
from hil.consulting import consult_here
from hil.desk import Desk
from hil.errors import Failure
from hil.rig.parts.tasks import Tasks

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

Json = dict[str, Any]


class Organization(Desk):
    name: ClassVar = "tasks"
    steers: ClassVar = True

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool((wiring := rig.part(Tasks).wiring) and wiring.placed)

    def __init__(self, panel: "Panel") -> None:
        # Here, so that a rig without tasks never loads them, and one with tasks loads nothing while it scans.
        from controllers.organization import planner
        from hil.organization import overview, succession
        from hil.organization.conduct import Conduct

        super().__init__(panel)
        self._planner, self._overview, self._succession = planner.__name__, overview, succession
        part = self.rig.part(Tasks)
        assert part.repertoire and part.wiring and part.wiring.placed
        self._all, self._news = part.repertoire, part.wiring.placed["news"]
        self._conduct = Conduct(panel, part.repertoire, part.wiring, self._ask)
        self._board, self._catalogue = self._conduct.board, overview.catalogue(self._all)
        self._standing = next((name for name, keys in self._all.tasks.items() if keys.on_arming), None)
        self._is_first = True
        self._armed: float | None = None
        self._awaited: list[Future[Json]] = []
        """The answers for the tasks that are still being planned."""

    def flags(self) -> list[int]:
        return [self._news]

    def notice(self) -> None:
        conduct, armed = self._conduct, self._board.get("was_armed")
        if self._is_first:
            self.panel.consult(f"{self._planner}:ready", None)
            if armed and self.panel.time:
                # It has come with a live change, which must not set a task going.
                self._armed = armed
        conduct.review()
        is_free = not self._awaited and not (conduct.task and conduct.task.is_open)
        if self._standing and armed != self._armed and is_free:
            self.give(self._standing, self._all.values(self._standing, {}), explore=False, is_standing=True)
        self._armed, self._is_first = armed, False

    def preview(self, name: str, parameters: dict[str, float], explore: bool) -> Future[Json]:
        return self._planned(name, parameters, explore, None)

    def give(self, name: str, parameters: dict[str, float], explore: bool, is_standing: bool = False) -> Future[Json]:
        """The task under way goes on until the new one has a plan."""
        start = partial(self._conduct.start, explore=explore, who=self.panel.who)
        if not is_standing:
            self.panel.event("task", self._all.spelled(name, parameters) + " is given" + ", to explore" * explore)
        answer = self._planned(name, parameters, explore, start)
        if not answer.done():
            self._awaited.append(answer)
        answer.add_done_callback(partial(self._given, is_standing))
        return answer

    def cancel(self) -> Json:
        task, awaited = self._conduct.task, list(self._awaited)
        staying = any(self._board.get("doing", c) >= 0 for c in range(len(self._all.coordinators)))
        if not (awaited or staying or (task and task.is_open)):
            raise Failure("there is no task to cancel.")
        for answer in awaited:
            answer.set_exception(Failure("the task was cancelled before it had a plan."))
        if task and task.is_open:
            self._conduct.end("cancelled", "an operator said so")
        self._board.stop(staying_too=True)
        self._board.put(state=dispatcher.IDLE)
        return self.status()

    def resume(self) -> Json:
        if not (task := self._conduct.task) or task.stage != "held":
            raise Failure("no task is held.")
        self._conduct.resume()
        return self.status()

    def forget(self) -> Json:
        self._conduct.memory.forget()
        self._conduct.follower.weigh_outcomes()
        self.panel.event("task", "all that had been learned of operations and choices is forgotten")
        return self.status()

    def status(self) -> Json:
        return self._overview.overview(self._all, self._conduct) | {"tasks": self._catalogue}

    def withdraw(self) -> None:
        """Nobody could cancel the plan now. So it goes on only if it moves no setpoint and gives no command."""
        if not (task := self._conduct.task) or not task.is_open:
            return
        left = [step.operation for step in (*task.having("running"), *task.having("pending"))]
        if any(self._all.orders[name] or len(self._all.actions[name].uses) > 1 for name in left):
            self._board.stop()
            self._board.put(state=dispatcher.ABANDONED)
            for step in task.having("running"):
                self._conduct.follower.free_setpoints(task, step)

    def kept(self) -> Json:
        conduct = self._conduct
        return self._succession.handed_on(conduct, self._all) | {
            "memory": conduct.memory.kept(),
            "given": conduct.given,
            "history": [*conduct.history],
        }

    def restore(self, kept: Json, outage: float | None) -> None:
        conduct = self._conduct
        for name in conduct.memory.restore(kept["memory"]):
            self.panel.event("note", f"the cost of {name} is learned anew, since its table has changed")
        conduct.given = kept["given"]
        conduct.history.extend(kept["history"])
        conduct.follower.weigh_outcomes()
        self._succession.take_over(conduct, self._all, kept, outage)

    def _planned(
        self, name: str, parameters: dict[str, float], explore: bool, then: Callable[..., None] | None
    ) -> Future[Json]:
        outlook, answer = self._conduct.outlook(name, parameters, fresh=True), Future[Json]()
        question, situation = self._conduct.question(outlook, explore)

        def answered(thought: Future[Json]) -> None:
            if answer.done():
                return
            if error := thought.exception():
                failure = f"the task {name} could not be planned: {error}"
                if then:
                    self._conduct.alarm(failure)
                answer.set_exception(Failure(failure))
            elif "why" in (plan := thought.result()):
                answer.set_exception(Failure(f"there is no plan for {name}: {plan['why']}."))
            else:
                if then:
                    then(outlook, plan, situation)
                answer.set_result(outlook.shown(plan) | {"number": self._conduct.given})

        self._ask(question, answered, answer)
        return answer

    def _given(self, is_standing: bool, answer: Future[Json]) -> None:
        self._awaited = [other for other in self._awaited if other is not answer]
        if is_standing and (error := answer.exception()):
            self._conduct.alarm(str(error))

    def _ask(self, question: Json, then: Callable[[Future[Json]], None], owed: Future[Json] | None = None) -> None:
        """An answer that is `owed` is given even if the desk fails meanwhile."""
        tiers = self.panel.tiers

        def answered(thought: Future[Json]) -> None:
            tiers.guarded(self, partial(then, thought))
            tiers.touch(self)
            if owed and not owed.done():
                owed.set_exception(Failure(tiers.failures[self.name]))

        # The first plan is made at once, so that it is there however soon the rig is armed.
        consult = consult_here if self._is_first and not self._board.get("was_armed") else self.panel.consult
        consult(f"{self._planner}:plan", question).add_done_callback(answered)
