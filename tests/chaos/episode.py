"""One rig's life under random faults and commands, whether in lock-step or in real processes."""

import asyncio
import contextlib
import io
import json
import random
from collections import Counter

from hil.cli.replay import replay
from hil.errors import Stop
from hil.rig.source import Source
from hil.rig.step import Step, _on_device
from plant_emulators.fault import OF_DEVICES, OF_REPLIES, Fault
from tests.chaos.rigs import Timing, another_version, rig_file

OF_TAGS = ("stuck input", "broken", "drift", "spike", "stuck output", "welded")


def is_found(kind, link):
    """Whether docs/faults.md gives a fault of the link, if it lasts, the link deadline."""
    never = {"late": "stream" in link, "corrupt": "text" in link, "echo": "serial" in link}
    return kind not in ("delay", "jitter", "split", "stop") and not never.get(kind)


class Episode:
    """A kind of run gives `witness`, `venue` and `world`, and `state()` and `send()`."""

    def __init__(self, folder, link, seed, period):
        self.folder, self.link, self.luck = folder, link, random.Random(seed)
        self.timing, self.rig_file = Timing.of(link, period), rig_file(folder, link, period)
        self.faults, self.commands, self.replayed = Counter(), Counter(), 0
        self.kinds = [kind for kind in OF_REPLIES + OF_DEVICES + OF_TAGS if kind != "exception" or "serial" not in link]
        self._tags_in_use = set()

    def take_turns_with(self, player):
        """Faults strike where a scenario's do: after the plant has moved, and before it is sensed."""

        def play(scan):
            while self._due:
                fault, struck = self._due.pop(0)
                self.world.take(Step(at="0 s", fault=[fault]), scan)
                struck.set_result(None)

        self._due, player.play = [], play

    async def round(self):
        """Mostly on an armed rig: up to three faults that may overlap, and an operator who does anything."""
        luck, timing = self.luck, self.timing
        if luck.random() < 0.9:
            await self.restore()
        await asyncio.sleep(luck.uniform(2, 12) * timing.period)
        async with asyncio.TaskGroup() as tasks:
            for number in range(luck.choice([1, 1, 2, 3])):
                tasks.create_task(self.after(number and luck.uniform(0, timing.grace), self.fault()))
            for _ in range(luck.choice([0, 0, 1, 2, 5])):
                tasks.create_task(self.after(luck.uniform(0, timing.watchdog) * luck.random(), self.meddle()))
        if luck.random() < 0.5:
            await asyncio.sleep(timing.link_deadline + 2 * timing.period)

    @staticmethod
    async def after(seconds, work):
        with contextlib.closing(work):
            await asyncio.sleep(seconds)
            await work

    async def restore(self):
        for _ in range(12):
            if (state := await self.state()) == "armed":
                return
            if not await self.switch("reset" if state == "tripped" else "arm"):
                if "interlock cold" in self._refusal:
                    # That version can never be armed, and faults would then meet a rig that writes nothing.
                    await self.command("rollback")
                await asyncio.sleep(self.timing.timeout)
            elif state != "tripped":
                await self.command("mode", loop="heat", mode="auto")

    async def command(self, command, **arguments):
        """Returns whether it was obeyed."""
        self.witness.note(f"{command} {arguments if command != 'apply' else arguments['how']}")
        try:
            await self.send(command, **arguments)
        except Stop as stop:
            self.witness.note(f"{command} refused: {str(stop)[:200]}")
            self.commands[f"{command}, refused"] += 1
            self._refusal = str(stop)
            return False
        self.commands[command] += 1
        return True

    async def switch(self, command):
        self.witness.asked(command)
        obeyed = await self.command(command, group=None)
        self.witness.answered(command, obeyed, state := await self.state())
        self.witness.note(f"after {command}: {state}")
        return obeyed

    async def meddle(self):
        luck = self.luck
        match luck.choice(["switch"] * 4 + ["set", "mode", "mode", "program", "apply", "apply", "undo"]):
            case "switch":
                await self.switch(luck.choice(["arm", "disarm", "reset"]))
            case "set":
                await self.command("set", name="target", value=luck.choice([0, 280, 1e9, luck.uniform(100, 250)]))
            case "mode":
                manual = {"mode": "manual", "output": luck.choice([-5, 5, 90, 100, luck.uniform(5, 90)])}
                await self.command("mode", loop="heat", **luck.choice([{"mode": "auto"}, {"mode": "manual"}, manual]))
            case "program":
                await self.command("program", action=luck.choice(["start", "start", "hold", "resume", "skip", "abort"]))
            case "apply":
                await self.change()
            case "undo":
                await self.command(luck.choice(["rollback", "rollback", "end-shadow"]))

    async def change(self, sound=False):
        """Returns whether it was obeyed."""
        packed = Source(another_version(self.folder, self.luck, sound)).packed()
        how = "swap" if sound else self.luck.choice(["swap", "swap", "shadow"])
        return await self.command("apply", path=packed["path"], files=packed["files"], how=how)

    async def fault(self):
        luck, timing = self.luck, self.timing
        # Half are brief. The others outlast each deadline.
        lasts = timing.watchdog * (luck.random() ** 2 if luck.random() < 0.5 else luck.uniform(1.1, 1.6))
        keys = self._keys(kind := luck.choice(self.kinds))
        if keys.get("tag") not in self._tags_in_use:
            await self.strike(kind, max(round(lasts / timing.period), 1), **keys)

    async def strike(self, kind, periods, **keys):
        timing, witness = self.timing, self.witness
        fault = Fault.model_validate({"kind": kind.split()[0], "for": f"{periods * timing.period:.6f} s"} | keys)
        fault = fault if fault.tag else _on_device(fault, self.venue)
        self._tags_in_use |= {fault.tag} - {None}
        self._due.append((fault, struck := asyncio.get_running_loop().create_future()))
        await struck
        self.faults[kind] += 1
        witness.note(f"fault {kind} {keys} for {periods * timing.period:g} s")
        danger = None
        if not fault.tag and "chance" not in keys and is_found(kind, self.link):
            safe_within = timing.period if kind == "reboot" else timing.watchdog + 2 * timing.period
            # A reply that is already on its way may bring about one more beat.
            is_slow = witness.hindrances > 0 and kind != "reboot"
            name, more = (f"{kind}, on a faulty link", timing.timeout) if is_slow else (kind, 0.0)
            danger = witness.begin(name, timing.link_deadline, safe_within + more)
        if kind in ("disconnect", "silence", "dead", "reboot"):
            witness.line_is_cut()
            if "stream" in self.link:
                witness.count_from_now(OF_REPLIES)
        witness.hindrances += not fault.tag
        await asyncio.sleep((periods - 0.5) * timing.period)
        if danger:
            danger.over = True
        await asyncio.sleep(timing.period)
        witness.hindrances -= not fault.tag
        self._tags_in_use.discard(fault.tag)

    def _keys(self, kind):
        luck = self.luck
        if kind in OF_REPLIES:
            keys = {"chance": luck.choice([0.02, 0.1, 0.3, 0.7])} if luck.random() < 0.4 else {}
            return keys | (
                {"by": f"{luck.uniform(0.01, 0.95) * self.timing.timeout:.6f} s"} if kind in ("delay", "jitter") else {}
            )
        return {
            "stuck input": {"tag": "temp"} | luck.choice([{}, {"value": luck.uniform(0, 60)}]),
            "broken": {"tag": "temp"},
            "drift": {"tag": "temp", "rate": luck.uniform(-100, 200) / self.timing.grace},
            "spike": {"tag": "temp", "size": luck.choice([30, 200, 2000, -500])},
            "stuck output": {"tag": "heat"} | luck.choice([{}, {"value": luck.uniform(5, 90)}]),
            "welded": {"tag": "heat"},
        }.get(kind, {})

    def replay(self, record):
        with contextlib.redirect_stdout(out := io.StringIO()), contextlib.suppress(Exception):
            replay(str(record), as_json=True)
        found = json.loads(out.getvalue() or "null")
        assert found, replay(str(record))
        assert found["same"], f"the replay of {record} differs: {found['first_difference']}"
        self.replayed += found["scans"]
