import http.client
import json
import re
import signal
import stat
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from prometheus_client.parser import text_string_to_metric_families

from drivers.endpoint import Endpoint
from hil import Client, Failure, Mistake
from hil.api.door import Entrance
from hil.api.tokens import ROLES, Tokens
from hil.records.record import Record, find_record
from tests.support.command import Running, hil, hil_json, until
from tests.support.rigs import oven


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    with Running(oven(folder, "setpoints.target.range = [-50, 1200]"), folder / "data", "--emulate") as run:
        run.until()
        yield run


def request(run, path, body=None, token=None, **headers):
    connection = http.client.HTTPConnection(Client(run.data).url.removeprefix("http://"))
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    found = response.status, json.load(response) if "json" in response.headers["content-type"] else response.read()
    connection.close()
    return found


def test_every_route_that_changes_something_refuses_a_missing_token_and_too_low_a_role(run):
    tokens = {role: Tokens(run.data).add(f"some-{role}", role) for role in ROLES}
    paths = request(run, "/openapi.json")[1]["paths"]
    roles = {path: keys["tags"][0] for path, methods in paths.items() for m, keys in methods.items() if m != "get"}
    questions = {path for path, role in roles.items() if role == "viewer"}
    assert questions <= {"/why", "/plan"}
    assert {"/arm", "/disarm", "/reset", "/set"} <= set(roles)
    for path in set(roles) - questions:
        assert request(run, path, "{}")[0] == request(run, path, "{}", "wrong")[0] == 401
        for lower in ROLES[: ROLES.index(roles[path])]:
            assert request(run, path, "{}", tokens[lower])[0] == 403
        assert request(run, path, '{"nonsense": 1}', tokens[roles[path]])[0] == 422
    assert run.until()["state"] == "monitoring"


def test_tokens_are_readable_only_by_their_owner_and_end_when_removed(run):
    token = hil("token", "add", "ann", "--role", "operator", "--data", run.data).stdout.strip()
    assert token not in (run.data / "tokens.json").read_text()
    assert {stat.S_IMODE((run.data / name).stat().st_mode) for name in ("token", "tokens.json")} == {0o600}
    assert {"name": "ann", "role": "operator"} in hil_json("token", "list", "--data", run.data)["tokens"]
    client = Client(url=Client(run.data).url, token=token)
    stream = client.stream(0.05)
    next(stream)
    client.set("target", 200)
    event = next(found for kind, found in stream if kind == "event")
    assert (event["kind"], event["who"]) == ("set", "ann")
    hil("token", "remove", "ann", "--data", run.data)
    assert all(kind == "status" for kind, _ in stream)
    with pytest.raises(Failure, match="has been removed"):
        client.arm()
    with Record(find_record("last", run.data)) as record:
        until(lambda: ("target: 200 -> 200 °C", "ann") in [(e.text, e.who) for e in record.events()])


def test_another_site_and_an_oversized_request_are_refused(run):
    token = Client(run.data).token
    assert request(run, "/status", Host="example.invalid")[0] == 400
    assert request(run, "/arm", "{}", token, Origin="http://example.invalid")[0] == 403
    assert request(run, "/arm", "{}", token, Origin="null")[0] == 403
    assert request(run, "/set", "{}", token, **{"Content-Length": "70000"})[0] == 413
    assert request(run, "/apply", "{}", token, **{"Content-Length": "32000001"})[0] == 413
    assert run.until()["state"] == "monitoring"


@pytest.mark.parametrize(
    "body",
    ['{"name": "target", "value": NaN}', '{"name": "\\ud800", "value": 1}', "[" * 30_000, "[]", "{", '{"value": "1"}'],
    ids=range(6),
)
def test_a_malformed_request_gets_its_reason_and_the_rig_runs_on(run, body):
    status, found = request(run, "/set", body, Client(run.data).token)
    assert status in (400, 422)
    assert found["errors"][0]
    assert request(run, "/health")[0] == 200


def test_prometheus_can_read_the_metrics(run):
    run.until(lambda status: status["signals"]["temp"]["value"])
    families = text_string_to_metric_families(request(run, "/metrics")[1].decode())
    found = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert 15 < found["hil_signal", "oven", "temp", "°C"] < 30
    assert found["hil_state", "main", "monitoring", "oven"] == found["hil_device_up", "oven", "plc"] == 1
    assert found["hil_scans_total", "oven"] > 0


@pytest.mark.long
def test_a_scan_that_stands_still_is_stale_and_unhealthy(tmp_path):
    with Running(oven(tmp_path, 'devices.plc.grace = "60 s"'), tmp_path / "data", "--emulate") as run:
        assert not run.until()["stale"]
        run.signal("scan", signal.SIGSTOP)
        run.until(lambda status: status["stale"])
        assert request(run, "/health")[0] == 503
        assert Client(run.data).read("target") is None


def test_any_address_but_loopback_needs_tls():
    with pytest.raises(Mistake, match="loopback only"):
        Entrance(Endpoint("0.0.0.0", 0)).check()
    with pytest.raises(Mistake, match="loopback only"):
        Client(url="http://192.0.2.1:80")


@pytest.mark.long
def test_with_tls_reading_needs_a_token_too(tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=rig")
    now, day = datetime.now(UTC), timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    (tmp_path / "cert").write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM))
    (tmp_path / "key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    options = ("--emulate", "--tls-cert", tmp_path / "cert")
    assert "its own key" in hil("run", oven(tmp_path), *options, status=2).stderr
    with Running(oven(tmp_path), tmp_path / "data", *options, "--tls-key", tmp_path / "key") as run:
        run.until()
        monkeypatch.setenv("HIL_URL", Client(run.data).url)
        assert "is not trusted" in hil("status", status=1).stderr
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        for path in ("/status", "/metrics", "/health", "/stream", "/events", "/openapi.json"):
            with pytest.raises(Failure, match="needs a token"):
                Client().get(path)
        monkeypatch.setenv("HIL_TOKEN", Tokens(run.data).add("wall", "viewer"))
        assert hil_json("status")["state"] == "monitoring"
        assert "needs the role operator" in hil("arm", status=1).stderr


def test_a_setpoint_changes_within_its_range_and_the_change_is_logged(run):
    answer = hil_json("set", "target", "-20", "--data", run.data)
    assert answer == {"name": "target", "before": 200, "value": -20, "unit": "°C"}
    for name, value, cause in (
        ("target", 1201, "outside the range"),
        ("target", "nan", "finite"),
        ("heat", 5, "no setpoint"),
    ):
        assert cause in hil("set", name, value, "--data", run.data, status=2).stderr
    until(lambda: re.search("target +-20 °C", hil("status", "--data", run.data).stdout))
    assert "target: 200 -> -20 °C (by owner)" in run.log
    assert "Warning" not in run.log
    run.command("set", name="target", value=200)
