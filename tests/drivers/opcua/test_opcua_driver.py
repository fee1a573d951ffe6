"""The driver against asyncua's own server, over a socket, in lock-step time."""

import asyncio
import contextlib
import random
import re
import socket
import struct

import numpy as np
import pytest
from asyncua import ua

from drivers.device import LinkError
from drivers.opcua import browse
from tests.support.lock_step import lock_step
from tests.support.opcua import ByHand, StockServer, equipment, wiretap

LIMITS = "Server_ServerCapabilities_OperationLimits_MaxNodesPer"


@pytest.fixture(scope="module")
def bench():
    with lock_step() as runner:
        server = runner.run(StockServer().ready())
        yield runner, server
        runner.run(server.stop())


def connected(test):
    """Run an async test with the server, and a driver that is connected to it."""

    async def around(server, parameters):
        server.delay, server.on_written = 0.0, lambda results: None
        async with ByHand(server.url, security="none") as plc:
            server.reads.clear()
            server.writes.clear()
            await test(server, plc, **parameters)

    def plain(bench):
        bench[0].run(around(bench[1], {}))

    def with_case(bench, case):
        bench[0].run(around(bench[1], {"case": case}))

    return with_case if "case" in test.__code__.co_varnames[: test.__code__.co_argcount] else plain


@contextlib.asynccontextmanager
async def holding(server, name, value):
    """One of the server's own variables, changed for a while."""
    node = server.get_node(getattr(ua.ObjectIds, name))
    before = await node.read_data_value()
    await node.write_value(ua.Variant(value, before.Value.VariantType))
    try:
        yield
    finally:
        await node.write_value(before)


@connected
async def test_a_scan_is_one_read_and_one_write(server, plc):
    for n in range(8):
        await server.add(f"N{n}", float(n))
    read, write = plc.inputs(*(f"N{n}" for n in range(8))), plc.outputs("N0", "N1")
    await write.vet()
    server.reads.clear()
    assert await write(10, 11) is None
    assert await read() == [10, 11, 2, 3, 4, 5, 6, 7]
    assert ([len(nodes) for nodes in server.reads], [len(nodes) for nodes in server.writes]) == ([8], [2])


@connected
async def test_requests_are_split_at_the_servers_limits(server, plc):
    names = [(await server.add(f"N{n}", 0.0)).nodeid.Identifier for n in range(7)]
    async with holding(server, f"{LIMITS}Read", 3), holding(server, f"{LIMITS}Write", 5):
        await plc.driver.connect()
    assert await plc.outputs(*names)(*range(7)) is None
    assert await plc.inputs(*names)() == list(range(7))
    assert max(map(len, server.reads)) == 3
    assert [len(nodes) for nodes in server.writes] == [5, 2]
    async with ByHand(server.url, security="none", max_nodes=2) as frugal:
        await frugal.inputs(*names)()
    assert [len(nodes) for nodes in server.reads[-4:]] == [2, 2, 2, 1]


@pytest.mark.parametrize("case", ["UncertainLastUsableValue", "UncertainSubNormal", "BadSensorFailure"])
@connected
async def test_a_status_that_is_not_good_is_no_value(server, plc, case):
    node, _ = await server.add("Temp", 20.0), await server.add("Other", 5.0)
    await node.write_value(ua.DataValue(ua.Variant(21.0), ua.StatusCode(case)))
    temp, other = await plc.inputs("Temp", "Other")()
    assert case in temp
    assert other == 5


@pytest.mark.parametrize(
    "case",
    [
        ("Float", "", 2.5, 2.5),
        ("Double", "", 0.1, 0.1),
        ("Int16", "scale = 0.1", 2.3 / 0.1, 23),
        ("Int16", "range = [-200, 0]", -123, -123),
        ("Byte", "range = [0, 255.9]", 255.9, 255),
        ("UInt16", "range = [0.4, 9.6]\nsafe = 1", 0.4, 1),
        ("Int64", "range = [0, 1e15]", 1e15, 10**15),
        ("Float", "range = [0, 0.1]", 0.1, float(np.nextafter(np.float32(0.1), np.float32(0)))),
        ("Boolean", "range = [0, 1]", 1, True),
    ],
)
@connected
async def test_a_write_has_the_nodes_type_and_stays_in_range(server, plc, case):
    kind, keys, raw, stored = case
    node = await server.add("Out", 0, kind)
    write = plc.outputs(f"Out\n{keys}")
    assert await write(raw) is None
    assert await node.read_value() == await write.as_stored(raw) == stored
    ((sent,),) = server.writes
    assert sent.Value.Value.VariantType.name == kind


@connected
async def test_a_write_has_no_status_and_no_timestamp(server, plc):
    await server.add("Out", 0, "Float")
    async with wiretap(plc.device.endpoint) as (url, heard), ByHand(url, security="none") as tapped:
        assert await tapped.outputs("Out")(2.5) is None
    # The Value attribute, no index range, a DataValue whose mask has only "value", and a Float.
    assert b"Out" + struct.pack("<IiBBf", 13, -1, 0x01, 10, 2.5) in heard


@pytest.mark.parametrize(
    "case",
    [
        ("Byte", "range = [0, 300]", "holds 0 to 255, but the range needs 0 to 300"),
        ("UInt16", "range = [-10, 100]", "holds 0 to 65535"),
        ("Int16", "scale = 0.001", "needs 0 to 100000"),
        ("Boolean", "", "holds 0 to 1"),
        ("Float", "range = [0, 1e39]", "but the range needs"),
        ("Int32", "range = [0, 0.5]", "no two steps"),
    ],
)
@connected
async def test_a_node_too_small_for_the_range_gets_only_the_safe_value(server, plc, case):
    kind, keys, message = case
    node, write = await server.add("Out", 1, kind), plc.outputs(f"Out\n{keys}")
    assert message in await write.vet()
    assert message in await write(0.25)
    assert not server.writes
    assert await write(0) is None
    assert await node.read_value() == 0


@connected
async def test_a_safe_value_that_does_not_fit_is_not_wrapped(server, plc):
    await server.add("Out", 1, "Byte")
    assert "holds 0 to 255" in await plc.outputs("Out\nrange = [0, 300]\nsafe = 300")(300)
    assert not server.writes


@connected
async def test_a_vendors_type_is_traced_to_the_one_it_derives_from(server, plc):
    word = await server.get_node(ua.ObjectIds.UInt16).add_data_type(server.plant, "WORD")
    node = await server.add("Out", 0, "UInt16", datatype=word.nodeid)
    await node.write_value(ua.DataValue(None, ua.StatusCode("BadWaitingForInitialData")))
    assert await plc.outputs("Out")(7) is None
    assert (await node.read_data_value()).Value == ua.Variant(7, ua.VariantType.UInt16)


@pytest.mark.parametrize("case", ["BadOutOfRange", "GoodClamped"])
@connected
async def test_each_result_of_a_write_is_checked(server, plc, case):
    await server.add("A", 0.0), await server.add("B", 0.0)
    server.on_written = lambda results: results.__setitem__(1, ua.StatusCode(case))
    assert f"s=B: {case}" in await plc.outputs("A", "B")(1, 2)


@connected
async def test_one_refused_output_does_not_keep_the_others_from_their_values(server, plc):
    await server.add("Locked", 9.0, writable=False)
    node = await server.add("Free", 9.0)
    assert "read-only" in await plc.outputs("Locked", "Nowhere", "Free")(0, 0, 0)
    assert await node.read_value() == 0


@pytest.mark.parametrize(
    "case",
    [
        ("Nowhere", "no such node. Check its namespace"),
        ("nsu=urn:typo;s=Temp", "no namespace urn:typo. It has .*urn:plant"),
        ("i=85", "not a variable"),
        ("Text", "its type is String, not a number"),
        ("Zones", "it is an array. Choose an element"),
        ("Zones\nindex = 3", "no such element"),
        ("Temp\nindex = 0", "not an array"),
        ('Temp\ntype = "int16"', 'its type is Float, not Int16. Write type = "float32"'),
    ],
)
@connected
async def test_a_wrong_node_names_its_cause_as_an_input_and_as_an_output(server, plc, case):
    await server.add("Temp", 1.0, "Float"), await server.add("Text", "12", "String")
    await server.add("Zones", [1.0, 2.0, 3.0])
    tag, message = case
    for cause in (*await plc.inputs(tag)(), await plc.outputs(tag).vet()):
        assert re.search(message, cause)
    assert not server.writes


@connected
async def test_an_element_is_read_and_written_alone(server, plc):
    node = await server.add("Zones", [10, 20, 30], "Int16")
    assert await plc.outputs("Zones\nindex = 1")(21) is None
    assert await node.read_value() == [10, 21, 30]
    assert await plc.inputs("Zones\nindex = 2", "Zones\nindex = 0")() == [30, 10]


@connected
async def test_a_bit_is_picked_from_a_whole_number(server, plc):
    await server.add("Word", -0x7FFE, "Int16"), await server.add("Real", 2.0)
    *bits, past, real = await plc.inputs(*(f"Word\nbit = {bit}" for bit in (0, 1, 15, 16)), "Real\nbit = 1")()
    assert bits == [0, 1, 1]
    assert "no bit 16" in past
    assert "no bit 1" in real


@connected
async def test_an_invalid_code_is_matched_in_the_type_that_the_server_has(server, plc):
    await server.add("Word", -32768, "Int16"), await server.add("Long", -32768, "Int32")
    await server.add("Real", -999.9, "Float")
    word, long, real = await plc.inputs(*(f"{n}\ninvalid = [0x8000, -999.9]" for n in ("Word", "Long", "Real")))()
    assert "invalid codes" in word
    assert "invalid codes" in real
    assert long == -32768


@connected
async def test_a_namespace_is_looked_up_again_after_a_restart(server, plc):
    await server.add("Temp", 20.0), await server.add("Temp", 30.0, namespace=3)
    read = plc.inputs("Temp")
    assert await read() == [20]
    server.hang_up()
    with pytest.raises(LinkError, match="closed"):
        await read()
    async with holding(server, "Server_NamespaceArray", ["http://opcfoundation.org/UA/", "a", "b", "urn:plant"]):
        await plc.driver.connect()
    assert await read() == [30]


@connected
async def test_a_node_that_a_starting_server_adds_late_is_found(server, plc):
    read, write = plc.inputs("nsu=urn:late;s=A"), plc.outputs("nsu=urn:late;s=A")
    assert "no namespace" in (await read())[0]
    assert "no namespace" in await write.vet()
    await server.add("A", 1.0, namespace=await server.register_namespace("urn:late"))
    await asyncio.sleep(1.1)
    assert (await write(4), await read()) == (None, [4])


@connected
async def test_a_slow_server_is_given_our_timeout_and_not_asyncuas_second(server, _):
    await server.add("Temp", 20.0)
    async with ByHand(server.url, timeout=3, security="none") as patient:
        server.delay, read = 2.0, patient.inputs("Temp")
        assert [await read() for _ in range(3)] == [[20]] * 3
        server.delay = 0.0


@connected
async def test_a_write_that_times_out_is_not_parked_or_sent_again(server, plc):
    await server.add("Heat", 0.0)
    write, clock = plc.outputs("Heat"), asyncio.get_running_loop().time
    await write.vet()
    server.delay, start = 1.5, clock()
    with pytest.raises(LinkError, match="timeout: no reply in 1000 ms"):
        await write(50)
    assert clock() - start == pytest.approx(1)
    server.delay = 0.0
    await plc.driver.connect()
    await asyncio.sleep(3)
    assert len(server.writes) == 1


@connected
async def test_the_session_is_short_and_kept_alive_and_handed_back(server, plc):
    (connection,) = server.bserver.clients
    session = connection.processor.session
    assert session.session_timeout == 10
    await asyncio.sleep(9)
    assert server.reads
    closed_by_request = []
    server.iserver.unregister_external_session, usual = (
        lambda _: closed_by_request.append(not connection.transport.is_closing()),
        server.iserver.unregister_external_session,
    )
    plc.driver.close()
    await asyncio.sleep(0.1)
    server.iserver.unregister_external_session = usual
    assert closed_by_request == [True]
    assert not server.bserver.clients


@connected
async def test_a_fixed_value_is_written_only_where_its_node_holds_it(server, plc):
    node = await server.add("Mode", 0, "Byte")
    for value, refusal in ((2, None), (2.5, "cannot hold 2.5"), (300, "holds 0 to 255")):
        keys = f'url = "{server.url}"\non_arm = [{{ node = "nsu=urn:plant;s=Mode", value = {value} }}]'
        output = '[outputs.o]\nnode = "i=1"\ntype = "bool"\nsafe = 0\nsource = "0"'
        (order,) = equipment(f'[devices.plc]\n{keys}\nheartbeat = "none"\n{output}').stations["plc"].habits.on_arm
        write = plc.writer([order.place])
        for cause in (await write.vet(), await write(order.raw)):
            assert refusal in cause if refusal else cause is None
        assert await node.read_value() == 2


@connected
async def test_any_damage_to_a_reply_ends_in_a_cause_and_never_in_a_crash_or_a_hang(server, plc):
    await server.add("Zones", [1, 2], "Int16"), await server.add("Heat", 0.0)
    luck, causes, countdown = random.Random(1), set(), 0

    def mangle(reply):
        nonlocal countdown
        countdown -= 1
        at = luck.randrange(max(len(reply) - 40, 0) if luck.random() < 0.7 else 0, len(reply))
        return reply if countdown else reply[:at] + luck.randbytes(1) + reply[at + 1 :]

    async with wiretap(plc.device.endpoint, mangle) as (url, _):
        tapped = ByHand(url, security="none")
        read, write = tapped.inputs("Zones\nindex = 1", "Heat"), tapped.outputs("Heat")
        for turn in range(100):
            countdown = turn % 10 + 1
            try:
                async with tapped:
                    causes |= {*await read(), await write(1)}
            except LinkError as error:
                causes.add(str(error))
    assert sum(isinstance(cause, str) for cause in causes) > 5


@connected
async def test_browsing_follows_continuation_points_and_says_when_there_is_more(server, plc):
    folder = await server.nodes.objects.add_folder(ua.NodeId("Many", server.plant), "1:Many")
    for n in range(520):
        await folder.add_variable(ua.NodeId(n + 1000, server.plant), f"1:V{n}", float(n))
    start = browse.NodeName("urn:plant", "Many")
    found, complete = await browse.variables(plc.driver.session, start, 600)
    assert ([variable.value for variable in found], complete) == (list(range(520)), True)
    found, complete = await browse.variables(plc.driver.session, start, 5)
    assert (len(found), complete, str(found[0].node)) == (5, False, "nsu=urn:plant;i=1000")
    assert not server.writes


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", b"ACKF\xff\xff\xff\x7f", None])
def test_a_port_that_is_not_opc_ua_is_named(reply):
    class Other(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, _):
            return self.transport.close() if reply is None else self.transport.write(reply)

    async def attempt():
        async with await asyncio.get_running_loop().create_server(Other, "127.0.0.1", 0) as other:
            with pytest.raises(LinkError, match=r"does not greet as OPC UA does .* Check the port"):
                await ByHand(f"opc.tcp://127.0.0.1:{other.sockets[0].getsockname()[1]}", security="none").__aenter__()
            await asyncio.sleep(0.1)

    with lock_step() as runner:
        runner.run(attempt())


def test_a_port_where_nothing_listens_is_named():
    with socket.socket() as taken, pytest.raises(LinkError, match=r"Connection refused\. Check the host and port"):
        taken.bind(("127.0.0.1", 0))
        asyncio.run(ByHand(f"opc.tcp://127.0.0.1:{taken.getsockname()[1]}", security="none").__aenter__())
