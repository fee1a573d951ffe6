"""A rig in lock-step whose file a test changes while it scans."""

from hil.rig.rig import Rig
from tests.support.rigs import oven

WARM = "emulator.start = 198\nemulator.noise = 0\n"
GAIN_RULE = 'rules.gentle = { when = "target < 205", set = { "loop.kp" = 1 } }\n'


class Swapped:
    def __init__(self, folder, runner, stand):
        self._folder, self.wait, self.stand, self.live = folder, runner.run, stand, stand.run.live

    def __getitem__(self, name):
        return self.live.panel.get(self.live.rig.program.signals[name])

    def obey(self, command):
        async def work():
            self.live.panel.obey(command)

        self.wait(work())

    def scans(self, count, name="heat"):
        return [self.wait(self.stand.advance(1)) or self[name] for _ in range(count)]

    def change(self, text, shadow=False):
        source = Rig.load(oven(self._folder, WARM + text)).source.packed()
        return self.live.swapping.obey({"source": source} | ({} if shadow else {"ring": self.live.scanner.ring.end}))

    def apply(self, text, shadow=False):
        """Returns the output at each scan from just before it."""
        seen, before = [self["heat"]], self.live.after_scan
        self.live.after_scan = lambda: seen.append(self["heat"])
        try:
            self.wait(self.change(text, shadow))
            self.wait(self.stand.advance(40))
        finally:
            self.live.after_scan = before
        return seen
