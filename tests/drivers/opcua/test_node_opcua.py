"""The driver and the virtual PLC against node-opcua, which shares no code with asyncua."""

import asyncio

import pytest

from drivers.device import LinkError
from drivers.opcua import certificates
from drivers.opcua.node import TYPES
from tests.support.command import Running, emulating, hil, hil_json
from tests.support.node_opcua import PASSWORD, USER, NodeServer, node_client
from tests.support.opcua import PLAIN, WITH_USER, ByHand, oven_on_opcua

pytestmark = pytest.mark.long
PATIENT = 30.0
# The server's Temp and Heat are Floats, in engineering units.
UNSCALED = [f"--set={tag}.{key}" for tag in ("inputs.temp", "outputs.heat") for key in ("type=float32", "scale=1")]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with NodeServer(tmp_path_factory.mktemp("node"), "plain") as server:
        yield server


def by_hand(url, work, **keys):
    async def run():
        async with ByHand(url, PATIENT, **keys) as plc:
            return await work(plc)

    return asyncio.run(run())


def test_every_numeric_type_takes_both_ends_of_a_range_in_split_batches(plain):
    spans = {name: (max(form.lowest, -(2**52)), min(form.highest, 2**52)) for name, form in TYPES.items()}

    async def work(plc):
        write = plc.outputs(*(f"{name}\nrange = [{low}, {high}]" for name, (low, high) in spans.items()))
        assert (plc.driver.session.most_read, plc.driver.session.most_written) == (4, 2)
        for ends in zip(*spans.values(), strict=True):
            assert await write(*ends) is None
            assert await plc.inputs(*spans)() == list(ends)

    by_hand(plain.url, work, security="none")


def test_elements_statuses_and_wrong_nodes(plain):
    async def work(plc):
        assert await plc.outputs("Zones\nindex = 1")(21.4) is None
        assert await plc.inputs(*(f"Zones\nindex = {n}" for n in range(3)))() == [10, 21, 30]
        causes = await plc.inputs("Doubtful", "Nowhere", "Recipe", "Zones", "Zones\nindex = 3")()
        return causes + [await plc.outputs(tag).vet() for tag in ("Temp", "Byte\nscale = 0.1", "Nowhere")]

    told = ["UncertainSubNormal", "no such node", "String", "an array", "no such element"]
    told += ["read-only", "holds 0 to 255", "no such node"]
    for cause, words in zip(by_hand(plain.url, work, security="none"), told, strict=True):
        assert words in cause


def test_a_limit_that_is_passed_names_the_setting_and_spares_the_session(plain):
    async def work(plc):
        plc.driver.session.most_read = 100
        assert "Set max_nodes" in (await plc.inputs(*["Temp"] * 5)())[0]
        assert await plc.inputs("Temp")() == [21.5]

    by_hand(plain.url, work, security="none")


def test_probe_lists_each_variable_as_a_rig_file_names_it(plain):
    found = {node["path"]: node for node in hil_json("probe", plain.url, "--set", "security=none")["nodes"]}
    temp = {"node": "nsu=urn:plant;s=Temp", "type": "Float", "writable": False, "value": 21.5, "quality": "good"}
    assert found["Oven/Temp"] == {"path": "Oven/Temp", **temp}
    assert (found["Oven/Zones"]["type"], found["Oven/Doubtful"]["value"]) == ("Int16[3]", None)
    assert all(path.startswith("Oven/") for path in found)


def test_from_first_trust_to_an_armed_oven_with_encryption_and_a_user(tmp_path, monkeypatch):
    monkeypatch.setenv("PLC_PASSWORD", PASSWORD)
    server, user = NodeServer(tmp_path / "node", "secure"), {"username": USER, "password_env": "PLC_PASSWORD"}
    rig = oven_on_opcua(tmp_path, f'{WITH_USER}\ngrace = "30 s"', server.url)

    async def heat_and_beat(plc):
        return await plc.inputs("Heat", "Beat")()

    with server:
        assert "Run hil trust" in hil("read", rig, *UNSCALED, status=1).stdout
        ours = hil_json("trust", rig)["client"]["certificate"]
        assert ours in hil("read", rig, *UNSCALED, status=1).stdout
    server.trust_rejected()
    with Running(rig, tmp_path / "data", *UNSCALED) as run:
        with server:
            run.until(lambda status: status["signals"]["temp"]["value"] == 21.5)
        run.until(lambda status: status["signals"]["temp"]["value"] is None)
        with server:
            run.until(lambda status: status["signals"]["temp"]["value"] == 21.5, "a session after the restart")
            run.command("arm")
            # Long enough for the server's five-second keys to be renewed.
            assert run.later(8)["alarms"] == []
            for security in ("Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"):
                heat, beat = by_hand(server.url, heat_and_beat, security=security, **user)
                assert 10 < heat <= 100
                assert beat > 10
            run.command("disarm")
            assert by_hand(server.url, heat_and_beat, **user) == [0, 0]
            assert " alarm " not in run.log.partition("state   armed\n")[2]

            monkeypatch.setenv("PLC_PASSWORD", "wrong")
            with pytest.raises(LinkError, match="check username 'oven', and the password"):
                by_hand(server.url, heat_and_beat, **user)
            endpoint = ByHand(server.url).device.endpoint
            certificates.pin(endpoint, certificates.Identity.of("another").file.read_bytes())
            assert "not the pinned" in hil("read", rig, *UNSCALED, status=1).stdout


@pytest.mark.parametrize(("keys", "user"), [(PLAIN, ()), (WITH_USER, (USER, PASSWORD))], ids=["plain", "secure"])
def test_its_client_browses_heats_and_subscribes_to_our_virtual_plc(tmp_path, monkeypatch, keys, user):
    monkeypatch.setenv("PLC_PASSWORD", PASSWORD)
    with emulating(oven_on_opcua(tmp_path, keys), "--speed", 50) as (_, urls):
        seen = node_client(tmp_path / "node", urls["plc"], *user)
    cold, hot = seen.pop("cold"), seen.pop("hot")
    assert cold == pytest.approx(200, abs=20)
    assert hot > cold + 500
    assert seen == {
        "names": ["Beat", "Heat", "Temp"],
        "type": "Int16",
        "sensor": "BadNotWritable",
        "wrongType": "BadTypeMismatch",
        "heat": "Good",
    }
