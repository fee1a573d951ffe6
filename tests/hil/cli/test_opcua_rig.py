"""A whole rig on OPC UA: emulated, trusted and armed."""

import numpy as np
import pytest

from drivers.endpoint import parse_endpoint
from drivers.opcua import certificates
from tests.support.command import Running, emulating, hil, hil_json
from tests.support.opcua import PLAIN, WITH_USER, oven_on_opcua
from tests.support.rigs import scenario_file
from tests.support.stands import Played


def assert_as_simulated(path):
    played = Played(path)
    assert played.result["problems"] == [] and np.ptp(played["heat"]) > 0
    played.assert_as_simulated()


@pytest.mark.long
def test_the_oven_scenario_in_lock_step_is_the_simulation_bit_for_bit(tmp_path):
    oven_on_opcua(tmp_path)
    assert_as_simulated(tmp_path / "scenario.toml")


def test_an_encrypted_emulation_needs_no_password_and_leaves_the_live_pin_alone(tmp_path):
    oven_on_opcua(tmp_path, f'{WITH_USER}\nfingerprint = "{"0" * 64}"')
    certificates.pin(live := parse_endpoint("127.0.0.1:4840"), b"the real PLC's")
    assert_as_simulated(scenario_file(tmp_path, "20 s"))
    assert [path.read_bytes() for path in certificates.pin_file(live).parent.iterdir()] == [b"the real PLC's"]
    assert not (certificates.folder() / "client.der").exists()


@pytest.mark.long
def test_an_encrypted_emulation_runs_in_real_time(tmp_path):
    with Running(oven_on_opcua(tmp_path, WITH_USER), tmp_path / "data", "--emulate", "--arm") as run:
        run.until(lambda status: status["state"] == "armed" and status["signals"]["heat"]["value"] > 5)
        assert run.stop()["unconfirmed"] == []


@pytest.mark.long
def test_arming_is_refused_while_a_node_cannot_hold_its_outputs_range(tmp_path):
    rig = oven_on_opcua(tmp_path, PLAIN)
    with emulating(rig) as (_, urls):
        rig.write_text(rig.read_text().replace('type = "uint16"\nscale = 0.01', "scale = 0.001"))
        with Running(rig, tmp_path / "data", "--set", f"devices.plc.url={urls['plc']}") as run:
            run.until(lambda status: status["signals"]["temp"]["value"])
            refusal = hil("arm", "--data", tmp_path / "data", status=1).stderr
            assert "s=Heat: its type is UInt16, which holds 0 to 65535, but the range needs 0 to 100000" in refusal
            assert run.status()["state"] == "monitoring"


@pytest.mark.long
def test_trust_pins_a_certificate_and_replaces_one_only_when_told(tmp_path, monkeypatch):
    monkeypatch.setenv("PLC_PASSWORD", "s3cret")
    with emulating(oven_on_opcua(tmp_path, WITH_USER)) as (_, urls):
        rig, server = oven_on_opcua(tmp_path, WITH_USER, urls["plc"]), parse_endpoint(urls["plc"])
        real = certificates.Identity.of(certificates.VIRTUAL_PLC)
        assert "nothing was pinned" in hil("trust", rig, "--fingerprint", "0" * 64, status=1).stderr
        assert certificates.pinned(server) is None
        assert real.fingerprint in hil("trust", rig).stdout
        assert hil_json("read", rig)["inputs"]["temp"]["quality"] == "good"

        certificates.pin(server, b"another")
        assert "add --replace" in hil("trust", urls["plc"], status=1).stderr
        assert "not the pinned" in hil("probe", rig, status=1).stderr
        hil("trust", rig, "--replace")
        assert certificates.pinned(server) == real.fingerprint

        certificates.pin_file(server).unlink()
        thumbprint = bytes.fromhex(certificates.fingerprint(real.file.read_bytes(), "sha1")).hex(":").upper()
        hil("trust", urls["plc"], "--fingerprint", thumbprint)
        assert 'node = "nsu=urn:plant;s=Temp"' in hil("probe", rig).stdout
