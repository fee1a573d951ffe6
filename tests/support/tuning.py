"""A short scenario to tune on, and its tuner."""

from hil.tuning.plan import read_plan
from hil.tuning.tuner import Tuner
from tests.support.rigs import oven, scenario_file, step

NOMINAL = {"gain": 1, "delay": 0}
WARM = 'rig.period = "1 s"\nemulator.start = 200\n'


def short_oven(folder, changes="", text=""):
    """Five minutes of a warm oven, with a step of the setpoint."""
    oven(folder, WARM + changes)
    return scenario_file(folder, "5 min", step(60, set="target = 230") + text)


def tuner_of(scenario, **options):
    return Tuner(read_plan([scenario], None, (), NOMINAL | options))
