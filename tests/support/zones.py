"""Rigs whose plants and readings are blocks and setpoints, for the coordination tier's tests."""

from tests.support.rigs import Simulated, scenario_file

HEAD = """
rig = { name = "zones", period = "1 s" }
devices.plc = { url = "modbus-tcp://127.0.0.1:5020", heartbeat = "40100" }
"""


def output(name, number, source, high=100, more=""):
    keys = f'address = "{40001 + number}", type = "uint16", scale = 0.01, range = [0, {high}], safe = 0'
    return f'outputs.{name} = {{ {keys}, source = "{source}"{more} }}\n'


def lag(name, u, gain, seconds, dead_time=0):
    keys = f'u = "{u}", numerator = [{gain}], denominator = [{seconds}, 1], dead_time = "{dead_time} s"'
    return f'blocks.{name} = {{ kind = "plant", plant = "transfer_function", {keys} }}\n'


def setpoints(**values):
    return "".join(f"setpoints.{name}.value = {value}\n" for name, value in values.items())


def rig_file(folder, text):
    (folder / "rig.toml").write_text(HEAD + text)
    return folder / "rig.toml"


def played(folder, duration, text, steps=""):
    rig_file(folder, text)
    return Simulated(scenario_file(folder, duration, steps))


def rule(name, when, keys=""):
    return f'rules.{name} = {{ when = "{when}"{", " * bool(keys)}{keys} }}\n'
