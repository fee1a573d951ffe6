"""An OPC UA server's keys in a rig file, and those of its tags."""

import importlib
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from drivers.device import HIGHEST_BEAT, Device, Driver, Keys, SettingError
from drivers.endpoint import Endpoint, parse_endpoint
from drivers.opcua.node import TYPE_NAMES, TYPES, Node, parse_node
from drivers.tags import Point

SCHEME, PORT = "opc.tcp", 4840


class Tag(Keys):
    """A tag's place in an OPC UA server."""

    node: str
    """Its node id, such as "ns=3;s=Temp" or "nsu=urn:plant;s=Temp"."""
    index: int | None = Field(None, ge=0, le=0xFFFF)
    """Use one element of an array. The first is 0."""
    bit: int | None = Field(None, ge=0, le=63)
    """Use one bit of a whole number, on an input. Bit 0 is the least significant."""
    type: (
        Literal["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
        | None
    ) = None
    """The node's type is asked of the server. If it is written here too, the two must agree, and simulations
    and the virtual PLC use it in place of float64."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Points that go in one call of a service, or in as few as the server allows."""

    service: str
    points: Sequence[Point]

    def __str__(self) -> str:
        return f"{self.service} {len(self.points)} node{'s' * (len(self.points) != 1)}"


def fingerprint_digits(text: str) -> str:
    """A fingerprint without the colons or spaces that programs show it with."""
    return re.sub(r"[\s:]", "", text).lower()


class Settings(Device):
    """OPC UA: `opc.tcp://host:4840`."""

    security: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "none"] = "Basic256Sha256"
    """The policy that signs and encrypts every message, or "none"."""
    username: str | None = Field(None, min_length=1)
    """The user to log in as. By default, anonymous."""
    password_env: str | None = None
    """The name of the environment variable that holds the user's password."""
    fingerprint: str | None = None
    """The SHA-256 fingerprint of the server's certificate, in place of the one that `hil trust` stores."""
    max_nodes: int | None = Field(None, ge=1)
    """The most nodes in one request, for a server that takes fewer than it says."""

    tag_keys: ClassVar = Tag
    _emulated: bool = PrivateAttr(False)

    @field_validator("url")
    @classmethod
    def _has_endpoint(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("a user or password does not go in the URL. Write username and password_env.")
        _endpoint_of(url)
        return url.strip()

    @field_validator("username", "fingerprint")
    @classmethod
    def _needs_security(cls, text: str, info: ValidationInfo) -> str:
        if info.data.get("security") == "none":
            cause = "a password could be read on the wire" if info.field_name == "username" else "it is never checked"
            raise ValueError(f'with security = "none", {cause}. Write security = "Basic256Sha256", or leave it out.')
        return text

    @field_validator("password_env")
    @classmethod
    def _is_a_variable(cls, name: str) -> str:
        if not (name.isascii() and name.isidentifier()):
            raise ValueError('write the name of an environment variable, such as "PLC_PASSWORD", not the password.')
        return name

    @field_validator("fingerprint")
    @classmethod
    def _is_sha256(cls, text: str) -> str:
        if not re.fullmatch(r"[0-9a-f]{64}", digits := fingerprint_digits(text)):
            raise ValueError("write the 64 hexadecimal digits that hil trust shows as SHA-256.")
        return digits

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if (self.username is None) != (self.password_env is None):
            raise ValueError(
                'username and password_env go together. Write both, such as password_env = "PLC_PASSWORD".'
            )
        return self

    @property
    def endpoint(self) -> Endpoint:
        return _endpoint_of(self.url)

    @property
    def path(self) -> str:
        return urlsplit(self.url).path

    @property
    def secure(self) -> bool:
        return self.security != "none"

    @property
    def emulated(self) -> bool:
        return self._emulated

    @property
    def key(self) -> Hashable:
        return SCHEME, self.endpoint

    def emulated_at(self, url: str) -> Self:
        twin = super().emulated_at(url)
        twin._emulated = True
        return twin

    def place(self, tag: Tag, writing: bool) -> Node:
        try:
            name = parse_node(tag.node)
        except ValueError as error:
            raise SettingError("node", str(error)) from None
        declared = TYPES[TYPE_NAMES[tag.type]] if tag.type else None
        if tag.bit is not None:
            declared = None if tag.type == "bool" else declared
            if writing:
                raise SettingError("bit", "OPC UA cannot write one bit of a number. Give the output a Boolean node.")
            if declared and not (declared.whole and tag.bit < 8 * declared.size):
                raise SettingError("bit", f"a {declared.name} has no bit {tag.bit}.")
        return Node(name, tag.index, tag.bit, declared)

    def heartbeat_place(self, text: object) -> Node:
        return Node(parse_node(text)).as_output(lambda _: (0, HIGHEST_BEAT, 0))

    def reads(self, points: Sequence[Point]) -> list[Batch]:
        return [Batch("Read", points)] if points else []

    def writes(self, points: Sequence[Point]) -> list[Batch]:
        return [Batch("Write", points)] if points else []

    def preload(self) -> None:
        importlib.import_module("drivers.opcua.driver")

    def driver(self, timeout: float) -> Driver:
        from drivers.opcua.driver import UaDriver

        return UaDriver(self, timeout)


def _endpoint_of(url: str) -> Endpoint:
    return parse_endpoint("/".join(url.split("/")[:3]), PORT)
