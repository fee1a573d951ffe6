"""The life of a task: planned, run, planned again, and ended with what there is to learn from it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial, reduce
from typing import TYPE_CHECKING

from controllers.coordination import dispatcher
from controllers.coordination.coordinator import NEVER
from controllers.execution.durations import spell_duration
from controllers.organization.memory import Memory
from controllers.organization.problem import Claims, Problem
from hil.organization.assignment import Assignment, Json, Stage, Step
from hil.organization.board import Board
from hil.organization.follower import Follower
from hil.organization.question import Outlook, described, prepare
from hil.organization.repertoire import Repertoire
from hil.organization.wiring import Wiring

if TYPE_CHECKING:
    from hil.panel import Panel

Ask = Callable[[Json, Callable[[Future[Json]], None]], None]
MOST_SETBACKS = 100
MOST_HISTORY = 20
FAILURE = 2.0
"""A task that fails is charged this many times what it spent, or was to spend."""
ENDINGS = {"done": dispatcher.ACHIEVED, "failed": dispatcher.ABANDONED, "cancelled": dispatcher.IDLE}


class Conduct:
    def __init__(self, panel: "Panel", repertoire: Repertoire, wiring: Wiring, ask: Ask) -> None:
        """`ask` has the planner answer a question, and calls back."""
        self._panel, self._all, self._wiring, self._ask = panel, repertoire, wiring, ask
        self.board, self.memory = Board(panel, repertoire, wiring), Memory(repertoire.likenesses)
        self.follower = Follower(panel, repertoire, self.board, self.memory)
        self.task: Assignment | None = None
        self.history: deque[Json] = deque(maxlen=MOST_HISTORY)
        self.given = 0
        self.asking: object = None
        """Stands for the question whose answer the task awaits."""
        prepare(repertoire)

    def outlook(self, name: str, parameters: dict[str, float], fresh: bool) -> Outlook:
        signal = self.board.signal if fresh else self.board.last_known
        known = self.memory.experiences
        return Outlook(self._all, self._wiring, name, parameters, signal, known, fresh, self.board.allowed)

    def question(self, outlook: Outlook, explore: bool) -> tuple[Json, str]:
        """For a task that has not begun. Also the situation in which its choice is remembered."""
        start = outlook.state()
        situation = " ".join([outlook.task, *(f"{value:.2g}" for value in outlook.parameters.values()), *sorted(start)])
        chance = {"weights": self.memory.weights(situation), "seed": self.given if explore else None}
        return outlook.question(start, {}) | chance, situation

    def start(self, outlook: Outlook, plan: Json, situation: str, explore: bool, who: str) -> None:
        if self.task and self.task.is_open:
            self.end("cancelled", f"{outlook.task} has taken its place")
        self.board.stop()
        self.given += 1
        shown = outlook.shown(plan)
        self.task = Assignment(outlook.task, self.given, dict(outlook.parameters), explore, who, situation, shown)
        self.board.open(outlook.task, outlook.parameters, outlook.limit("within"), outlook.limit("budget"))
        self.board.put(of_choice=plan["entropy"])
        self.alarm(None)
        self._load(self.task, outlook, plan, "is planned")

    def review(self) -> None:
        """After each piece of the dispatcher's news."""
        if not (task := self.task):
            return
        self.follower.follow(task)
        if task.stage != "under way":
            return
        if self.board.get("state") == dispatcher.ABANDONED:
            self.end("failed", self.board.why_abandoned(task.name))
        elif self.board.get("state") == dispatcher.HELD:
            trip = next(iter(self._panel.trips.values()), None)
            self.hold(f"the rig has tripped ({trip.cause})" if trip else "the rig was disarmed")
        elif not self.asking:
            self._check_plan(task)

    def hold(self, why: str) -> None:
        assert self.task
        if self._all.tasks[self.task.name].on_arming:
            self.end("cancelled", why)
        else:
            self.task.stage, self.task.why, self.task.is_telling, self.asking = "held", why, False, None
            self.board.put(state=dispatcher.HELD)
            self._panel.event("task", f"{self.task.name} is held, since {why}. Resume or cancel it")
            self._panel.tiers.urgent = True

    def resume(self) -> None:
        assert self.task
        self.task.stage, self.task.why = "under way", None
        self.board.put(state=dispatcher.UNDER_WAY)
        self.alarm(None)
        self._replan(self.task, "it is resumed")

    def end(self, stage: Stage, why: str | None = None) -> None:
        task = self.task
        assert task
        self.board.stop()
        self.follower.follow(task)
        self.follower.abort_programs(task)
        self.board.put(state=ENDINGS[stage], paused=0)
        task.stage, task.why, self.asking = stage, why, None
        if stage == "failed":
            self.alarm(f"the task {task.name} has failed: {why}")
        elif stage == "cancelled":
            self._panel.event("task", f"{task.name} is cancelled: {why}")
        if not task.has_reached and self.board.get("begun"):
            self._record(task, stage)

    def alarm(self, text: str | None) -> None:
        self._panel.annunciator.show("tasks", {"task": text} if text else {})

    def _check_plan(self, task: Assignment) -> None:
        goal, actions = frozenset(self._all.tasks[task.name].goal), self._all.actions
        now = self._all.state(task.name, self.board.last_known)
        if goal <= now and self.board.get("begun") and not task.having("running"):
            self._reach(task)
            return
        pending = [actions[step.operation] for step in task.having("pending")]
        problem = Problem(self._projected(task, now), goal, ())
        if self.board.get("paused"):
            self._replan(task, self._why_paused(task))
        elif not problem.reaches_goal(pending) or problem.has_idle_step(pending):
            self._replan(task, "the plant has changed")

    def _why_paused(self, task: Assignment) -> str:
        failed, self.follower.last_failure = self.follower.last_failure, None
        if failed:
            return f"{failed} has failed"
        return "a step cannot begin" if task.having("pending") else "the rig file has changed"

    def _projected(self, task: Assignment, now: Claims) -> Claims:
        return reduce(lambda state, step: self._all.actions[step.operation].after(state), task.having("running"), now)

    def _replan(self, task: Assignment, cause: str) -> None:
        task.replans += 1
        task.setbacks += bool(self.board.get("was_armed"))
        if task.setbacks > MOST_SETBACKS:
            self.end("failed", f"it was planned {MOST_SETBACKS} times over. If a fact flickers, steady it with held()")
            return
        self.board.put(paused=1)
        outlook, running = self.outlook(task.name, task.parameters, fresh=False), task.having("running")
        failed = {
            name: f"has failed ({whys[-1]})"
            for name, whys in task.failures.items()
            if len(whys) >= self._all.operations[name].tries
        }
        question = outlook.question(self._projected(task, outlook.state()), failed)
        question |= {"under_way": [self._left_of(task, step) for step in running]}
        for key, used in (("within", task.time), ("budget", task.cost)):
            question[key] = None if self.board.get(key) == NEVER else self.board.get(key) - used
        question |= {"weights": self.memory.weights(task.situation), "seed": task.number if task.explore else None}
        self.asking = asking = object()
        self._ask(question, partial(self._replanned, asking, outlook, len(running), cause))

    def _left_of(self, task: Assignment, step: Step) -> Json:
        s = next(s for s, other in enumerate(task.steps) if other is step)
        cost, takes = step.cost - self.board.get("spent", s), step.takes - self.board.get("elapsed", s)
        return described(self._all.actions[step.operation], max(cost, 0.0), max(takes, 0.0))

    def _replanned(self, asking: object, outlook: Outlook, running: int, cause: str, answer: Future[Json]) -> None:
        if asking is not self.asking or not (task := self.task):
            return
        self.asking = None
        if error := answer.exception():
            self.end("failed", f"{cause}, and {error}")
        elif running != len(task.having("running")):
            self._replan(task, cause)
        elif "why" in (plan := answer.result()):
            self.end("failed", f"there is no plan: {plan['why']}")
        else:
            self._load(task, outlook, plan, f"is planned again, since {cause}")

    def _load(self, task: Assignment, outlook: Outlook, plan: Json, words: str) -> None:
        steps = task.having("running")
        for entry in plan["steps"][len(steps) :]:
            name = entry["operation"]
            steps.append(
                Step(name, self._all.coordinator(name), task.time + entry["start"], **vars(outlook.forecasts[name]))
            )
        task.go_on_with(steps)
        self.board.load(steps, [entry["awaits"] for entry in plan["steps"]])
        self._panel.event("task", f"{task.name} {words}: {', '.join(s.operation for s in steps) or 'nothing to do'}")

    def _reach(self, task: Assignment) -> None:
        if not self.board.get("reached"):
            words = "has its goal again" if task.has_reached else f"is done after {spell_duration(task.time)}"
            self._panel.event("task", f"{task.name} {words}" + f": it cost {task.cost:.4g}" * (not task.has_reached))
        if not task.has_reached:
            self._record(task, "done")
        task.has_reached, task.failures, task.setbacks = True, {}, 0
        task.steps = [step for step in task.steps if step.state != "pending"]
        self.board.put(steps=0, reached=1, paused=0, within=NEVER, budget=NEVER)
        if not self._all.tasks[task.name].keep:
            self.end("done")

    def _record(self, task: Assignment, stage: Stage) -> None:
        choices = task.plan["choices"]
        if choices and task.is_telling and stage != "cancelled":
            cost = task.cost if stage == "done" else FAILURE * max(task.cost, task.plan["cost"])
            groups, choice = [entry["leanings"] for entry in choices], tuple(entry["chosen"] for entry in choices)
            self.memory.machine(task.situation).learn(groups, choice, cost)
        bits = {"organization": task.plan["entropy"], "coordination": self.board.get("of_outcomes")}
        bits["execution"] = self.board.get("of_errors")
        self.history.append(
            {key: getattr(task, key) for key in ("name", "number", "parameters", "why", "time", "cost", "replans")}
            | {"state": stage, "chosen": [entry["chosen"] for entry in choices]}
            | {"entropy": bits | {"sum": sum(bits.values())}}
        )
        self._panel.tiers.urgent = True
