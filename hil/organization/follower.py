"""Follows what the coordinators do with a plan: gives their commands, records their reports, and learns from them."""

import contextlib
from typing import TYPE_CHECKING

from controllers.coordination import coordinator
from controllers.coordination.experience import outcome_entropy
from controllers.execution.durations import spell_duration
from controllers.organization.memory import Memory
from hil.commands.program import Program
from hil.desks.programs import ProgramDesk
from hil.errors import Failure, Stop
from hil.organization.assignment import Assignment, Step
from hil.organization.board import Board
from hil.organization.repertoire import Repertoire

if TYPE_CHECKING:
    from hil.panel import Panel


class Follower:
    def __init__(self, panel: "Panel", repertoire: Repertoire, board: Board, memory: Memory) -> None:
        self._panel, self._all, self._board, self._memory = panel, repertoire, board, memory
        self._coordinators = list(repertoire.coordinators)
        self.last_failure: str | None = None

    def follow(self, task: Assignment) -> None:
        """Catch up with the dispatcher. Ends come first, since a step may take over the setpoints of another."""
        board = self._board
        task.time, task.cost = board.get("clock"), board.get("cost")
        for state in ("running", "pending"):
            for s, step in enumerate(task.steps):
                if step.state == state == "pending" and board.get("fate", s) != coordinator.PENDING:
                    self._begin(task, step, s)
                if step.state == "running" and board.get("fate", s) != coordinator.RUNNING:
                    self._end(task, step, s)
        for c in range(len(self._coordinators)):
            if operation := board.operation_in("lost", c):
                board.put(c, lost=-1)
                self._failed(task, operation, board.why_failed(operation, coordinator.FAILED, 0.0))

    def weigh_outcomes(self) -> None:
        self._board.put(of_outcomes=sum(map(self.entropy, self._coordinators)))

    def entropy(self, name: str) -> float:
        """Of the ends of one coordinator's steps."""
        experiences = self._memory.experiences.items()
        return outcome_entropy(found for operation, found in experiences if self._all.coordinator(operation) == name)

    def hold_setpoints(self, task: Assignment, step: Step) -> None:
        self._panel.drivers |= dict.fromkeys(self._all.operations[step.operation].ramp, _driver(task))

    def free_setpoints(self, task: Assignment, step: Step) -> None:
        """They are kept over a restart, as an operator's are."""
        panel, keys = self._panel, self._all.operations[step.operation]
        for name in (*keys.set, *keys.ramp):
            if panel.drivers.get(name) == _driver(task):
                del panel.drivers[name]
            panel.commanded[name] = self._board.signal(name)

    def abort_programs(self, task: Assignment, only: str | None = None) -> None:
        for name in [name for name in task.programs if only in (None, name)]:
            task.programs.remove(name)
            # It may have ended by itself.
            with contextlib.suppress(Stop):
                self._panel.obey(Program(action="abort", name=name), _driver(task))

    def _run_program(self, task: Assignment, name: str) -> None:
        """One that a trip or an outage has held goes on from where it was."""
        state = self._panel.tiers[ProgramDesk].firings[name].state if name in task.programs else "idle"
        if state not in ("running", "complete"):
            self._panel.obey(Program(action="resume" if state == "held" else "start", name=name), _driver(task))
        task.programs = [*dict.fromkeys([*task.programs, name])]

    def _begin(self, task: Assignment, step: Step, s: int) -> None:
        panel, board, keys = self._panel, self._board, self._all.operations[step.operation]
        step.state, step.began = "running", task.time
        if board.get("fate", s) != coordinator.RUNNING:
            return
        panel.event("step", f"{step.coordinator} begins {step.operation}")
        try:
            for name in (*keys.set, *keys.ramp):
                if name in panel.drivers:
                    raise Failure(f"{name} is driven by {panel.drivers[name]}")
            if keys.program:
                self._run_program(task, keys.program)
            for order in self._all.orders[step.operation]:
                panel.obey(order, _driver(task))
        except Stop as refusal:
            step.why = refusal.line.removesuffix(".")
            board.refuse(step, s)
            return
        board.put(self._coordinators.index(step.coordinator), owed=0)
        panel.commanded |= {name: board.signal(name) for name in keys.set}
        self.hold_setpoints(task, step)

    def _end(self, task: Assignment, step: Step, s: int) -> None:
        board, fate = self._board, self._board.get("fate", s)
        program = self._all.operations[step.operation].program
        step.spent, step.took = board.get("spent", s), board.get("elapsed", s)
        self.free_setpoints(task, step)
        if fate == coordinator.DONE:
            step.state, task.programs = "done", [name for name in task.programs if name != program]
            if board.get("unmetered", s):
                task.is_telling, step.spent = False, None
            spent = step.cost if step.spent is None else step.spent
            self._memory.experiences[step.operation].done(
                spent, step.took, step.declared_cost, step.declared_takes, step.cost
            )
            self.weigh_outcomes()
            cost = "its cost could not be measured" if step.spent is None else f"it cost {spent:.4g}"
            self._panel.event("step", f"{step.operation} is done after {spell_duration(step.took)}: {cost}")
        elif fate == coordinator.STOPPED:
            step.state = "stopped"
            self._panel.event("step", f"{step.operation} is stopped")
        else:
            step.state, step.why = "failed", step.why or board.why_failed(step.operation, fate, step.took)
            if fate == coordinator.UNREACHABLE:
                board.spoil(step.operation)
            self._failed(task, step.operation, step.why)
            self.abort_programs(task, only=program or "")

    def _failed(self, task: Assignment, operation: str, why: str) -> None:
        self.last_failure = operation
        task.failures.setdefault(operation, []).append(why)
        self._memory.experiences[operation].failed()
        self.weigh_outcomes()
        self._panel.event("step", f"{operation} has failed: {why}")


def _driver(task: Assignment) -> str:
    return f"the task {task.name}"
