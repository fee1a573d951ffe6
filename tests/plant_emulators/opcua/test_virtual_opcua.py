"""The virtual PLC, as asyncua's own client sees it."""

import asyncio
import math
import socket
from array import array

import asyncua
import pytest
from asyncua import ua

from drivers.device import LinkError
from drivers.endpoint import Endpoint
from drivers.opcua import certificates
from drivers.tags import Point
from plant_emulators.listening import ANY_PORT
from plant_emulators.opcua.tcp import VirtualServer
from plant_emulators.plc import Cabinet
from plant_emulators.server import Served
from tests.support.lock_step import lock_step
from tests.support.opcua import PLAIN, WITH_USER, ByHand, equipment

TAGS = """
heartbeat = "ns=4;i=7"
[inputs]
temp = { node = "nsu=urn:plant;s=Temp" }
door = { node = "ns=2;s=Status", type = "int16", bit = 15 }
fan = { node = "ns=2;s=Status", type = "int16", bit = 0 }
state = { node = "i=2259" }
[outputs]
heat = { node = "ns=2;s=Heat", type = "float32", range = [0, 100], safe = 0, source = "0" }
vent = { node = "ns=2;s=Vents", index = 2, type = "uint8", range = [0, 100], safe = 100, source = "0" }
"""
HEAT, VENTS, BEAT = "ns=2;s=Heat", "ns=2;s=Vents", "ns=4;i=7"


async def cabinet_with(keys, listen=ANY_PORT):
    station = equipment(f'[devices.plc]\nurl = "opc.tcp://127.0.0.1/oven"\n{keys}{TAGS}').stations["plc"]
    points = [Point(tag.name, tag.place, slot) for slot, tag in enumerate([*station.inputs, *station.outputs])]
    served = Served("plc", station.device, points[:4], points[4:], [0, 100], station.heartbeat, 2.0)
    cabinet = Cabinet([served], memoryview(array("d", [21.5, 1, 1, 5, 0, 100])))
    cabinet.sense()
    try:
        cabinet.url = (await cabinet.start(listen))["plc"]
    except OSError:
        await cabinet.close()
        raise
    return cabinet


@pytest.fixture(scope="module")
def plain():
    with lock_step() as runner:
        cabinet = runner.run(cabinet_with(PLAIN))
        client = asyncua.Client(cabinet.url)
        runner.run(client.connect())
        yield runner.run, cabinet, client
        runner.run(client.disconnect())
        runner.run(cabinet.close())


def test_each_node_has_its_tags_type_and_namespace(plain):
    run, _, client = plain
    temp = f"ns={run(client.get_namespace_index('urn:plant'))};s=Temp"
    found = [run(client.get_node(n).read_data_value()).Value for n in (temp, "ns=2;s=Status", VENTS, "i=2259")]
    assert [(variant.Value, variant.VariantType.name) for variant in found] == [
        (21.5, "Double"),
        (-0x7FFF, "Int16"),
        ([0, 0, 100], "Byte"),
        (ua.ServerState.Running, "Int32"),
    ]


@pytest.mark.parametrize(
    ("node", "value", "status"),
    [
        ("ns=2;s=Status", ua.Variant(1, ua.VariantType.Int16), "BadNotWritable"),
        (HEAT, ua.Variant(1.0), "BadTypeMismatch"),
        (HEAT, ua.Variant([1.0], ua.VariantType.Float), "BadTypeMismatch"),
        (HEAT, ua.DataValue(ua.Variant(1.0, ua.VariantType.Float), ua.StatusCode("Bad")), "BadTypeMismatch"),
        (VENTS, ua.Variant([1], ua.VariantType.Byte), "BadTypeMismatch"),
        (VENTS, ua.Variant(1, ua.VariantType.Byte), "BadTypeMismatch"),
        ("ns=2;s=Nowhere", ua.Variant(1.0), "BadNodeIdUnknown"),
    ],
)
def test_a_write_that_a_plc_would_refuse_is_refused(plain, node, value, status):
    run, cabinet, client = plain
    with pytest.raises(ua.UaStatusCodeError, match=status):
        run(client.get_node(node).write_value(value))
    plc = cabinet.plcs["plc"]
    assert [plc.store.get(point.place) for point in plc.served.actuators] == [0, 100]


def test_the_watchdog_makes_the_nodes_safe_when_the_heartbeat_stands_still(plain):
    run, cabinet, client = plain
    nodes = [client.get_node(name) for name in (HEAT, VENTS, BEAT)]
    values = [ua.Variant.float32(40.0), ua.Variant([1, 2, 3], ua.VariantType.Byte), ua.Variant.int32(1)]
    run(client.write_values(nodes, values))

    async def after(seconds):
        await asyncio.sleep(seconds)
        cabinet.actuate()
        return await client.read_values(nodes)

    assert run(after(1.9)) == [40, [1, 2, 3], 1]
    assert run(after(0.2)) == [0, [1, 2, 100], 0]


def test_a_broken_sensor_has_a_bad_status(plain):
    run, cabinet, _ = plain
    plc = cabinet.plcs["plc"]

    async def read(raw):
        plc.store.put(plc.served.sensors[0].place, raw)
        async with ByHand(cabinet.url, security="none") as client:
            return await client.inputs("Temp")()

    assert "BadSensorFailure" in run(read(math.nan))[0]
    assert run(read(21.5)) == [21.5]


def test_it_listens_on_loopback_only_and_at_the_rig_files_path(plain):
    run, cabinet, client = plain
    assert [s.getsockname()[0] for s in cabinet.servers[0]._listener.sockets] == ["127.0.0.1"]
    assert [endpoint.EndpointUrl for endpoint in run(client.get_endpoints())] == [cabinet.url]
    assert cabinet.url.endswith("/oven")


def test_there_is_no_admin_who_could_write_a_sensor(plain):
    run, cabinet, _ = plain
    with pytest.raises(ua.UaStatusCodeError, match="BadIdentityTokenRejected"):
        run(asyncua.Client(cabinet.url.replace("//", "//admin:any@")).connect())


def test_it_asks_for_the_rig_files_security_and_user(monkeypatch):
    monkeypatch.setenv("PLC_PASSWORD", "s3cret")
    monkeypatch.setenv("OTHER", "wrong")

    async def visit():
        cabinet = await cabinet_with(WITH_USER)
        pin = {"fingerprint": certificates.Identity.of(certificates.VIRTUAL_PLC).fingerprint}
        async with ByHand(cabinet.url, username="oven", password_env="PLC_PASSWORD", **pin) as client:
            assert await client.inputs("Temp")() == [21.5]
        for name, variable in (("oven", "OTHER"), ("admin", "PLC_PASSWORD")):
            with pytest.raises(LinkError, match="BadUserAccessDenied"):
                await ByHand(cabinet.url, username=name, password_env=variable, **pin).__aenter__()
        with pytest.raises(LinkError, match="does not offer a connection without security"):
            await ByHand(cabinet.url, security="none").__aenter__()
        await asyncio.sleep(0.1)
        await cabinet.close()

    with lock_step() as runner:
        runner.run(visit())


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match=r"port is in use.*--listen"):
        asyncio.run(cabinet_with(PLAIN, Endpoint(*taken.getsockname())))


def test_an_exception_fault_takes_a_status_that_is_not_good():
    assert VirtualServer.exception_code("UncertainSubNormal") == 0x40950000
    for code in ("Good", "Nonsense", "__doc__", 4):
        with pytest.raises(ValueError, match="BadDeviceFailure"):
            VirtualServer.exception_code(code)
