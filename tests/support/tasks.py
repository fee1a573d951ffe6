"""The oven with the tasks of the manual's page."""

from tests.support.manual import DOCS, fenced
from tests.support.rigs import OVEN, Simulated, scenario_file, step

PAGE = (DOCS / "tasks.md").read_text()
BAKING = fenced("tasks.md", "toml")[0]
BAKE = step(0, task='name = "bake"')


def baking(folder, changes=""):
    (folder / "baking.toml").write_text(OVEN.replace('"100 ms"', '"1 s"') + BAKING)
    (folder / "rig.toml").write_text(f'extends = "baking.toml"\n{changes}')
    return folder / "rig.toml"


class Baked(Simulated):
    def __init__(self, folder, duration, changes="", steps=BAKE):
        baking(folder, changes)
        super().__init__(scenario_file(folder, duration, steps))
        self.status = self.panel.tiers.status()["tasks"]
        self.task = self.status and self.status["task"]

    @property
    def steps(self):
        return [(entry["operation"], entry["state"]) for entry in self.task["steps"]]

    def said(self, words):
        """When each event with these words came."""
        return [time for time, _, text in self.simulation.events if words in text]
