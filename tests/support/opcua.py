"""asyncua's own server as a PLC, a way to work the driver by hand, and the oven rig on OPC UA."""

import asyncio
import contextlib
import math
from array import array

import asyncua
from asyncua import ua
from asyncua.common.callback import CallbackType

from drivers.device import DeviceError, LinkError
from drivers.opcua.settings import Settings
from drivers.tags import Image, Point
from hil.rig.equipment import Equipment
from hil.rig.review import Review
from hil.rig.source import Source
from plant_emulators.opcua import standard_nodes
from tests.support.command import EXAMPLES

PLAIN = 'security = "none"'
WITH_USER = 'username = "oven"\npassword_env = "PLC_PASSWORD"'


def oven_on_opcua(folder, keys=PLAIN, url="opc.tcp://127.0.0.1:4840"):
    """The oven example and its scenario, with another device and other addresses."""
    text = (EXAMPLES / "oven" / "rig.toml").read_text()
    for old, new in {
        '"modbus-tcp://127.0.0.1:5020"': f'"{url}"\n{keys}',
        'heartbeat = "40100"': 'heartbeat = "nsu=urn:plant;s=Beat"',
        'address = "30001"': 'node = "nsu=urn:plant;s=Temp"',
        'address = "40001"': 'node = "nsu=urn:plant;s=Heat"',
    }.items():
        assert old in text
        text = text.replace(old, new)
    (folder / "rig.toml").write_text(text)
    (folder / "scenario.toml").write_text((EXAMPLES / "oven" / "scenario.toml").read_text())
    return folder / "rig.toml"


def equipment(text):
    """The devices and tags of a rig file. Raises Mistake."""
    path = EXAMPLES / "unsaved.toml"
    review = Review(Source(path, files={str(path): f'[rig]\nname = "r"\nperiod = "1 s"\n{text}'}))
    found = Equipment(review)
    review.conclude()
    return found


@contextlib.asynccontextmanager
async def wiretap(endpoint, mangle=bytes):
    """Yields a URL that leads to an endpoint, and all the bytes that pass. `mangle` can change a reply."""
    heard = bytearray()

    async def carry(reader, writer, change=bytes):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                heard.extend(data)
                writer.write(change(data))

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*endpoint)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer, mangle))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as tap:
        yield f"opc.tcp://127.0.0.1:{tap.sockets[0].getsockname()[1]}", heard
        await asyncio.sleep(0.1)


class StockServer(asyncua.Server):
    """It notes what its clients ask for, and can be made slow."""

    async def ready(self, policies=(ua.SecurityPolicyType.NoSecurity,)):
        self.iserver.load_standard_address_space = self._load_standard_nodes
        await self.init()
        self.disable_clock()
        self.set_endpoint("opc.tcp://127.0.0.1:0")
        self.set_security_policy(list(policies))
        self.plant = await self.register_namespace("urn:plant")
        self.reads, self.writes, self.delay, self.on_written = [], [], 0.0, lambda results: None
        self.subscribe_server_callback(CallbackType.PreRead, self._reading)
        self.subscribe_server_callback(CallbackType.PostWrite, self._written)
        await self.start()
        self.url = f"opc.tcp://127.0.0.1:{self.bserver.port}"
        return self

    async def _load_standard_nodes(self, _):
        standard_nodes.lend_to(self.iserver.aspace)

    async def _reading(self, event, _):
        if event.is_external:
            self.reads.append(event.request_params.NodesToRead)
            await asyncio.sleep(self.delay)

    async def _written(self, event, _):
        if event.is_external:
            self.writes.append(event.request_params.NodesToWrite)
            self.on_written(event.response_params)
            await asyncio.sleep(self.delay)

    async def add(self, name, value, kind="Double", writable=True, namespace=None, datatype=None):
        at = ua.NodeId(name, namespace or self.plant)
        with contextlib.suppress(KeyError):
            del self.iserver.aspace[at]
        node = await self.nodes.objects.add_variable(at, f"1:{name}", value, ua.VariantType[kind], datatype)
        await node.set_writable(writable)
        return node

    def hang_up(self):
        for transport in list(self.iserver.asyncio_transports):
            transport.abort()


class ByHand:
    """A driver, with tags given as the TOML of their tables."""

    def __init__(self, url, timeout=1.0, **keys):
        self.device = Settings(url=url, **keys)
        self.driver = self.device.driver(timeout)

    async def __aenter__(self):
        await self.driver.connect()
        return self

    async def __aexit__(self, *_):
        self.driver.close()
        await asyncio.sleep(0.01)

    def inputs(self, *tags):
        """A function that reads them, and gives each one's raw number or its fault."""
        places = [self._declared("input", tag).place for tag in tags]
        requests, image = self._planned(self.device.reads, places)

        async def read():
            await self.driver.read(requests, image)
            return [image.faults.get(slot) if math.isnan(raw) else raw for slot, raw in enumerate(image.values)]

        return read

    def outputs(self, *tags):
        return self.writer([self._declared("output", tag).place for tag in tags])

    def writer(self, places):
        """A function that writes raw numbers to them, and gives the refusal if there is one."""
        requests, image = self._planned(self.device.writes, places)

        async def write(*numbers):
            image.values[:] = array("d", numbers)
            try:
                return await self.driver.write(requests, image)
            except LinkError:
                raise
            except DeviceError as error:
                return str(error)

        write.as_stored = lambda raw: self.driver.as_stored(requests, raw)
        write.vet = lambda: self.driver.vet(requests)
        return write

    def _declared(self, kind, tag):
        name, _, keys = tag.partition("\n")
        node = name if "=" in name else f"nsu=urn:plant;s={name}"
        usual = {"source": '"0"', "range": "[0, 100]", "safe": "0"} if kind == "output" else {}
        keys += "".join(f"\n{key} = {value}" for key, value in usual.items() if f"{key} =" not in keys)
        device = '[devices.plc]\nurl = "opc.tcp://127.0.0.1"\nheartbeat = "none"'
        return getattr(equipment(f"{device}\n[{kind}s.tag]\nnode = '{node}'\n{keys}"), f"{kind}s")["tag"]

    @staticmethod
    def _planned(plan, places):
        points = [Point(f"tag{slot}", place, slot) for slot, place in enumerate(places)]
        return plan(points), Image(memoryview(array("d", [math.nan] * len(places))))
