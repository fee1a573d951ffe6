"""Scripted devices on real ptys and sockets, in lock-step time, and drivers to try on them."""

import asyncio
import contextlib
import math
from array import array

from controllers.execution.durations import parse_duration
from drivers.protocols import device_model, scheme_of
from drivers.tags import Image, Point
from plant_emulators.pty import Pty
from tests.support.lock_step import now


class Peer(asyncio.Protocol):
    """`script` gets each piece that arrives, and returns bytes to send, or None."""

    def __init__(self, script):
        self.script, self.heard, self.times, self.connections = script or (lambda _: None), [], [], 0

    def connection_made(self, transport):
        self.transport = transport
        self.connections += 1

    def data_received(self, data):
        self.heard.append(data)
        self.times.append(now())
        if reply := self.script(data):
            self.send(reply)

    def send(self, data, after=0.0):
        if after:
            asyncio.get_running_loop().call_later(after, self.send, data)
        elif not self.transport.is_closing():
            self.transport.write(data)


class Client:
    """A driver with its tags: `inputs` and `outputs` map each name to its keys."""

    def __init__(self, url, inputs=None, outputs=None, timeout=0.1, **keys):
        model = device_model(scheme_of(url))
        self.device = model.model_validate({"url": url, **keys}, context={"duration": parse_duration})
        assert not list(self.device.mistakes())
        inputs, outputs = inputs or {}, outputs or {}
        self.points = {
            name: Point(name, self.device.named_place(name, model.tag_keys(**tag), name in outputs), slot)
            for slot, (name, tag) in enumerate((inputs | outputs).items())
        }
        self.image = Image(memoryview(array("d", [math.nan] * len(self.points))))
        self.driver = self.device.driver(timeout)
        self._inputs, written = list(inputs), [self.points[name] for name in outputs]
        self.reads = self.device.reads([self.points[name] for name in inputs])
        self._writes = {False: self.device.writes(written), True: self.device.safe_writes(written)}

    async def read(self):
        await self.driver.read(self.reads, self.image)
        return [self.image.values[self.points[name].slot] for name in self._inputs]

    def put(self, **values):
        for name, value in values.items():
            point = self.points[name]
            self.image.values[point.slot] = value * 10**point.place.decimals

    async def write(self, safe=False, **values):
        self.put(**values)
        await self.driver.write(self._writes[safe], self.image)

    def fault(self, name):
        return self.image.faults[self.points[name].slot]


@contextlib.asynccontextmanager
async def line(scheme, script=None, link=None):
    """Yields a peer. `await peer.client(...)` connects a driver to it."""
    peer, clients = Peer(script), []
    if scheme.endswith("tcp"):
        end = await asyncio.get_running_loop().create_server(lambda: peer, "127.0.0.1", 0)
        peer.url = f"{scheme}://127.0.0.1:{end.sockets[0].getsockname()[1]}"
    else:
        end = Pty(lambda: peer, link and str(link))
        peer.url = f"{scheme}://{end.path}"

    async def client(*tags, **keys):
        clients.append(Client(peer.url, *tags, **keys))
        await clients[-1].driver.connect()
        await asyncio.sleep(1e-6)
        return clients[-1]

    peer.client, peer.unplug = client, end.close
    try:
        yield peer
    finally:
        for each in clients:
            each.driver.close()
        end.close()
        if peer.connections:
            peer.transport.abort()
        await asyncio.sleep(1e-6)


TEXT_CART = 'stream = "S {x} {th}"\ncommand = "U {accel:.3f}"\nstop = "X"'
BINARY_CART = """frames = "binary"
checksum = "crc16-ccitt"
stream = "AA 55 {x:int16} {th:float32}"
command = "AA 01 {accel:float32}"
stop = "AA 02"
"""


def cart(folder, device=TEXT_CART, rig='period = "1 ms"\nclock = "cart"', url="serial:///dev/ttyACM0", more=""):
    """A pendulum that balances while its cart's 16-bit counter wraps."""
    (folder / "rig.toml").write_text(f"""
[rig]
name = "cart"
{rig}
[devices.cart]
url = "{url}"
baud = 921600
heartbeat = "command"
{device}
[inputs.x]
type = "int16"
wrap = true
scale = 1e-6
[inputs.th]
[outputs.accel]
range = [-30, 30]
safe = 0
source = "31.6 * x + 20 * rate(x) - 72 * th - 13 * rate(th)"
[emulator]
plant = "pendulum"
tilt = 5
{more}""")
    return folder / "rig.toml"
