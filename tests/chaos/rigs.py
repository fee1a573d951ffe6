"""The rig of the chaos run, on each link: a small, quick oven, with an output that shows which scan wrote it."""

from typing import NamedTuple

TOO_HOT, APART, FULL_HEAT, BROKEN, FROZEN_PERIODS = 3000, 400, 9000, -0x8000, 40
"""Raw numbers, but for the last."""
RANGES = {"stamp": (0, 30000), "heat": (500, FULL_HEAT)}
SAFE = {"stamp": 0, "heat": 500}


class Timing(NamedTuple):
    """As docs/safety.md and docs/serial.md give the defaults. The rig file states none of them."""

    period: float
    grace: float

    @classmethod
    def of(cls, link, period):
        return cls(period, (10 if "clock" in link else 30) * period)

    @property
    def timeout(self):
        return self.grace / 3

    @property
    def watchdog(self):
        return 2 * self.grace

    @property
    def link_deadline(self):
        return self.grace + 2 * self.period + 2 * self.timeout

    @property
    def patience(self):
        return max(self.grace, 2.0)


def _modbus(url):
    places = {"temp": "30001", "element": "30011", "stamp": "40011", "heat": "40001"}
    return f'{url}\nheartbeat = "40100"', {tag: f'address = "{place}"' for tag, place in places.items()}


def _serial(keys, places=None):
    device = f'url = "serial:///dev/ttyACM0"\nheartbeat = "command"\nboot_time = "0 s"\n{keys}'
    return device, places or dict.fromkeys(("temp", "element", "stamp", "heat"), "")


_BINARY = 'frames = "binary"\nchecksum = "crc16-ccitt"\n'
_FRAMES = _BINARY + 'stream = "AA 55 {temp:int16} {element:int16}"\ncommand = "AA 56 {stamp:uint16} {heat:uint16}"'
# These URLs are never opened: each run gets a virtual PLC's own.
LINKS = {
    "modbus-tcp": _modbus('url = "modbus-tcp://127.0.0.1:5020"'),
    "modbus-rtu": _modbus('url = "modbus-rtu:///dev/ttyUSB0"\nbaud = 921600'),
    "modbus-rtu-gateway": _modbus('url = "modbus-rtu-tcp://127.0.0.1:4001"\nbaud = 921600'),
    "opcua": (
        'url = "opc.tcp://127.0.0.1:4840"\nsecurity = "none"\nheartbeat = "ns=2;s=beat"',
        {tag: f'node = "ns=2;s={tag}"' for tag in ("temp", "element", "stamp", "heat")},
    ),
    "serial-text": _serial(
        "",
        {
            "temp": 'ask = "T1"',
            "element": 'ask = "T2"',
            "stamp": 'send = "Q2 {value}"\nreply = "OK"',
            "heat": 'send = "Q1 {value}"\nreply = "OK"',
        },
    ),
    "serial-binary": _serial(
        _BINARY,
        {
            "temp": 'ask = "AA 01"\nreply = "AA 81 {value:int16}"',
            "element": 'ask = "AA 03"\nreply = "AA 81 {value:int16}"',
            "stamp": 'send = "AA 04 {value:uint16}"\nreply = "AA 82 {value:uint16}"',
            "heat": 'send = "AA 02 {value:uint16}"\nreply = "AA 82 {value:uint16}"',
        },
    ),
    "serial-text-stream": _serial('stream = "S {temp} {element}"\ncommand = "U {stamp} {heat}"'),
    "serial-binary-stream": _serial(_FRAMES),
    "serial-clock-stream": _serial(_FRAMES),
    "serial-receipt-stream": _serial(_FRAMES.replace('}"', '} {n:uint8}"') + '\nreceipt = "n"'),
}

RIG = """
[rig]
name = "chaos"
period = "{period} s"
{clock}

[devices.plc]
{device}

[inputs.temp]
{temp}
type = "int16"
scale = 0.1
range = [-50, 1400]
invalid = [0x8000]

[inputs.element]
{element}
type = "int16"
scale = 0.1

[setpoints.target]
value = 180
range = [0, 280]

[blocks.loop]
kind = "pid"
pv = "temp"
sp = "target"
kp = 1.0
ti = "5 s"

[outputs.stamp]
{stamp}
type = "uint16"
range = [0, 30000]
safe = 0
source = "1 + time / {period} % 29000"
transfer = "0 s"
controls = "none"
emulate = "door"

[outputs.heat]
{heat}
type = "uint16"
scale = 0.01
range = [5, 90]
safe = 5
source = "loop"
frozen_after = "{frozen_after} s"

[interlocks.too_hot]
when = "temp > 300.05"

[interlocks.apart]
when = "temp > element + 40.05"

[programs.firing]
setpoint = "target"
ending = "hold"
segments = [{{ to = 220, time = "10 s", soak = "5 s" }}, {{ to = 140, time = "20 s" }}]

[emulator]
plant = "oven"
start = 150
element_capacity = 30
chamber_capacity = 100
conduction = 12
door_losses = 0
sensor_lag = "0.3 s"
"""


def rig_file(folder, link, period):
    (device, places), clock = LINKS[link], 'clock = "plc"' * ("clock" in link)
    frozen_after = round(FROZEN_PERIODS * period, 6)
    (path := folder / "rig.toml").write_text(
        RIG.format(period=period, clock=clock, device=device, frozen_after=frozen_after, **places)
    )
    return path


def another_version(folder, luck, sound=False):
    """A rig file for a live change. Unless it is to be `sound`, it may be one of the last three, which are to be
    refused, at least while it is armed."""
    changes = [
        f"blocks.loop.kp = {luck.uniform(0.3, 30):.2f}",
        f"setpoints.target.value = {luck.randint(100, 250)}",
        f"outputs.heat.rate = {luck.randint(20, 500)}",
        'blocks.smooth = { kind = "lag", input = "temp", time_constant = "0.2 s" }\nblocks.loop.pv = "smooth"',
        f'outputs.heat.source = "loop * {luck.uniform(0.5, 50):.1f} - 10"',
        'interlocks.cold.when = "element < 900"',
        "blocks.loop.kpp = 1",
        'rig.name = "another"',
    ]
    (path := folder / "other.toml").write_text(
        f'extends = "rig.toml"\n{luck.choice(changes[:-3] if sound else changes)}\n'
    )
    return path
