"""Certificates and users, against asyncua's own server."""

import asyncio
import shutil
import stat
import subprocess
import sys

import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from cryptography.hazmat.primitives.serialization import Encoding

from drivers.device import LinkError
from drivers.opcua import certificates
from drivers.opcua.certificates import CLIENT, Identity
from tests.support.lock_step import lock_step
from tests.support.opcua import ByHand, StockServer, wiretap

USER = {"username": "oven", "password_env": "PLC_PASSWORD"}
POLICIES = ("Basic256Sha256", "Aes256Sha256RsaPss")


class Users:
    def __init__(self):
        self.seen = []

    def get_user(self, _, username=None, password=None, certificate=None):
        self.seen.append((username, password))
        return User(UserRole.User) if (username, password) == ("oven", "s3cret") else None


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("keys")))
        own, keys = Identity.of("server"), Identity.of(CLIENT).file.parent
    with lock_step() as runner:
        server = StockServer(user_manager=Users())
        server.iserver.certificate, server.iserver.private_key = own.certificate, own.key
        runner.run(server.ready([ua.SecurityPolicyType[f"{name}_SignAndEncrypt"] for name in POLICIES]))
        runner.run(server.add("SecretTemp", 20.0))
        yield runner, server, keys
        runner.run(server.stop())


@pytest.fixture
def server(bench, monkeypatch):
    runner, server, keys = bench
    shutil.copytree(keys, certificates.folder())
    monkeypatch.setenv("PLC_PASSWORD", "s3cret")
    server.iserver.user_manager.seen.clear()
    server.iserver.certificate_validator = None
    server.certificate = server.iserver.certificate.public_bytes(Encoding.DER)
    server.where = ByHand(server.url, security="none").device.endpoint

    async def read(url=server.url, **keys):
        async with ByHand(url, **keys) as plc:
            return await plc.inputs("SecretTemp")()

    server.run, server.read = runner.run, read
    return server


@pytest.mark.parametrize("security", POLICIES)
def test_neither_the_password_nor_a_node_can_be_read_on_the_wire(server, security):
    async def overheard():
        async with wiretap(server.where) as (url, heard):
            pin = certificates.fingerprint(server.certificate).upper()
            assert await server.read(url, security=security, fingerprint=pin, **USER) == [20]
            return heard

    heard = server.run(overheard())
    assert security.encode()[-6:] in heard
    assert b"s3cret" not in heard
    assert b"SecretTemp" not in heard


def test_a_server_is_trusted_only_once_it_is_pinned(server):
    with pytest.raises(LinkError, match=r"not trusted yet\. Run hil trust"):
        server.run(server.read(**USER))
    assert not server.iserver.user_manager.seen
    certificates.pin(server.where, server.certificate)
    assert server.run(server.read(**USER)) == [20]


def test_a_wrong_server_certificate_is_refused_before_the_password_is_sent(server):
    certificates.pin(server.where, Identity.of(CLIENT).file.read_bytes())
    with pytest.raises(LinkError, match=r"not the pinned .* hil trust --replace"):
        server.run(server.read(**USER))
    certificates.pin(server.where, server.certificate)
    with pytest.raises(LinkError, match=r"not the pinned .* correct fingerprint"):
        server.run(server.read(fingerprint="0" * 64, **USER))
    assert not server.iserver.user_manager.seen


def test_a_server_that_shows_the_pinned_certificate_without_its_key_is_refused(server, monkeypatch):
    borrowed = Identity.of(CLIENT).file.read_bytes()
    certificates.pin(server.where, borrowed)
    for endpoint in server.iserver.endpoints:
        monkeypatch.setattr(endpoint, "ServerCertificate", borrowed)
    with pytest.raises(LinkError, match="gives us no channel"):
        server.run(server.read(**USER))
    assert not server.iserver.user_manager.seen


@pytest.mark.parametrize(
    ("keys", "password", "message"),
    [
        (USER, "wrong", r"check username 'oven', and the password in \$PLC_PASSWORD"),
        (USER, "", r"\$PLC_PASSWORD is not set"),
        ({}, "", "no anonymous user. Write username and password_env"),
        ({"security": "none"}, "", 'does not offer a connection without security.* "Basic256Sha256" or "Aes256'),
        ({"security": "Aes128Sha256RsaOaep"}, "", "does not offer Aes128Sha256RsaOaep with sign and encrypt"),
    ],
)
def test_being_turned_away_names_the_cause(server, monkeypatch, keys, password, message):
    certificates.pin(server.where, server.certificate)
    monkeypatch.setenv("PLC_PASSWORD", password)
    with pytest.raises(LinkError, match=message):
        server.run(server.read(**keys))


def test_a_server_that_does_not_trust_us_is_told_which_file_to_import(server):
    async def distrust(*_):
        raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

    certificates.pin(server.where, server.certificate)
    server.iserver.certificate_validator = distrust
    with pytest.raises(LinkError, match=r"does not trust our certificate\. Add .*client\.der"):
        server.run(server.read(**USER))


def test_the_channels_keys_are_renewed_while_it_is_in_use(server, monkeypatch):
    certificates.pin(server.where, server.certificate)

    async def tokens():
        async with ByHand(server.url, timeout=400, **USER) as plc:
            read, seen = plc.inputs("SecretTemp"), set()
            monkeypatch.setattr(asyncio.get_running_loop(), "awaiting", lambda: False)
            for _ in range(7):
                assert await read() == [20]
                seen.add(server.bserver.clients[-1].processor._connection.security_token.TokenId)
                await asyncio.sleep(1000)
            return seen

    assert len(server.run(tokens())) == 3


def test_our_certificate_is_made_once_and_its_key_is_private():
    first = Identity.of(CLIENT)
    assert Identity.of(CLIENT).fingerprint == first.fingerprint
    assert stat.S_IMODE(first.file.with_suffix(".key").stat().st_mode) == 0o600


def test_a_damaged_key_is_named_and_not_overwritten(server):
    (key := certificates.folder() / "client.key").write_text("damaged")
    with pytest.raises(LinkError, match=r"client\.key are not .* Remove both"):
        server.run(server.read(**USER))
    assert key.read_text() == "damaged"


WATCHED = """
import sys, uvloop
from array import array
from drivers.opcua.settings import Settings, Tag
from drivers.tags import Image, Point

device = Settings(url=sys.argv[1], username="oven", password_env="PLC_PASSWORD")
points = [Point("t", device.place(Tag(node="nsu=urn:plant;s=SecretTemp"), True), 0)]

async def scan():
    driver, image, touched = device.driver(60.0), Image(memoryview(array("d", [0]))), []
    sys.addaudithook(lambda event, details: event in ("open", "os.listdir") and touched.append(details[0]))
    await driver.connect()
    await driver.read(device.reads(points), image)
    await driver.write(device.writes(points), image)
    driver.close()
    print(image.values[0], touched)

uvloop.run(scan())
"""


def test_a_driver_that_has_been_made_opens_no_file_and_prints_nothing(server):
    certificates.pin(server.where, server.certificate)
    command = [sys.executable, "-c", WATCHED, server.url]
    done = server.run(asyncio.to_thread(subprocess.run, command, capture_output=True, text=True))
    assert (done.stdout, done.stderr) == ("20.0 []\n", "")
