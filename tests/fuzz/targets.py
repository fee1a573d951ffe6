"""Each parser as a function of bytes that raises only for a finding, with sound inputs to start from."""

import contextlib
import datetime as dt
import functools
import os
import re
import tempfile
import tomllib
from pathlib import Path

import numpy as np

from controllers.design.fuzzy.foreign import write_fis, write_fll
from controllers.design.fuzzy.native import write_toml
from controllers.execution.expressions.syntax import parse
from controllers.execution.fuzzy.formats import read_system
from controllers.execution.fuzzy.gaps import gap_notes, notes_beyond_ranges, notes_on_idle_sets
from controllers.execution.fuzzy.layout import layout
from controllers.execution.model_file import read_model
from controllers.execution.networks.kohonen import Map
from controllers.execution.networks.model import Network
from drivers.device import DeviceError
from drivers.modbus import rtu_frames
from drivers.modbus.tcp import HEADER, _Connection
from drivers.serial.binary import BinaryPattern, FrameSplitter, Sealing
from drivers.serial.checksums import checksum
from drivers.serial.pattern import LONGEST
from drivers.serial.text import LineSplitter, TextPattern
from drivers.tags import Image
from hil.changes.sealed import Sealed
from hil.errors import Mistake
from hil.logs import read_log
from hil.rig.assembly import Assembly
from hil.rig.emulation import Emulation
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.rig.step import Venue
from hil.runtime.lockstep import LockStepLoop
from hil.survey import describe
from hil.tag_import.conversion import convert
from hil.tag_import.exports import read_export
from plant_emulators.modbus.tables import Tables
from tests.support.outside import ROOT
from tests.support.rigs import OVEN

EXAMPLES = ROOT / "hil" / "examples"
PYTHONS_WORDS = re.compile(
    "could not convert|invalid literal|math (domain|range)|values to unpack|not in (list|tuple)|empty sequence|"
    "cannot convert float|Exceeds the limit|zip\\(\\)|NoneType|embedded null|substring not found|codec can't|"
    "inhomogeneous|could not be broadcast|cannot reshape|zero-size array|negative dimensions|too large to convert|"
    "Maximum allowed|array is too big"
)
"""What Python and numpy say, which tells a user nothing about a file."""


@contextlib.contextmanager
def refusing(kind, given):
    """A refusal is fine if it is in words of our own."""
    try:
        yield
    except kind as error:
        unexplained = PYTHONS_WORDS.search(str(error))
        if len(str(error)) < 10 or (unexplained and unexplained[0] not in given):
            raise AssertionError(f"it names no cause: {error}") from error


def text_of(data):
    return data.decode(errors="ignore")


def headed(data):
    """The first line says which of several formats or files the rest stands for."""
    return text_of(data).partition("\n")[::2]


@functools.cache
def example_files():
    return {str(path): path.read_text() for path in sorted(EXAMPLES.rglob("*")) if path.suffix in (".toml", ".json")}


class Examples(Sealed):
    def text(self, path):
        return super().text(Path(os.path.normpath(path)))


def sealed(path, changed):
    """With no way to the disk, and no code."""
    return Examples({"path": str(path), "overrides": [], "files": example_files() | changed}, (), "is code.")


@contextlib.contextmanager
def on_disk(data):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


def piece_size(data):
    """The first byte says how the line cuts up the rest."""
    return data[0] % 128 + 1 if data else 1


def in_pieces(data):
    size = piece_size(data)
    return [data[at : at + size] for at in range(1, len(data), size)]


@functools.cache
def modbus_requests():
    places = ('"30002", type = "float32", order = "CDAB"', '"40010", type = "int32"', '"10001"', '"40020", bit = 3')
    more = "".join(f"[inputs.x{n}]\naddress = {place}\n".replace(", ", "\n") for n, place in enumerate(places))
    rig = Rig(sealed("/rig.toml", {"/rig.toml": OVEN + more}))
    assembly, station = Assembly(rig), rig.equipment.stations["plc"]
    return station.device.reads(assembly.harness(station).inputs), Image(memoryview(np.zeros(assembly.size)))


class Wire:
    def write(self, data):
        pass

    def abort(self):
        pass

    def is_closing(self):
        return False


@functools.cache
def idle_loop():
    return LockStepLoop()


def modbus(data):
    # RTU's splitter looks through all that it has kept at each piece, which is slow under instruments.
    data = data[: min(rtu_frames.MOST_KEPT + 100, 16 * piece_size(data))]
    (requests, image), whole = modbus_requests(), data[1:]
    for size_of in (rtu_frames.reply_size, rtu_frames.request_size):
        rest = b""
        for piece in in_pieces(data):
            frames, rest = rtu_frames.split(rest + piece, size_of, (b"\x01",))
            assert len(rest) <= rtu_frames.MOST_KEPT and all(map(rtu_frames.is_sound, frames))
            assert all(frame in whole for frame in frames), "a frame that was never sent"

    async def over_tcp():
        (connection := _Connection(1, 1.0)).connection_made(Wire())
        reply = connection.transact(requests[0].head)
        for piece in in_pieces(data):
            connection.data_received(piece)
        connection.fail("that was all")
        with refusing(DeviceError, ""):
            pdu = await reply
            assert whole.startswith(HEADER.pack(1, 0, len(pdu) + 1, 1) + pdu), "the reply to another request"

    idle_loop().run_until_complete(over_tcp())
    for request in requests:
        with refusing(DeviceError, ""):
            request.store(whole, image)
    if whole:
        (tables := Tables()).on_write = lambda: None
        assert tables.answer(whole[:253])[0] & 0x7F == whole[0] & 0x7F


def modbus_seeds():
    (tables := Tables()).on_write = lambda: None
    writes = ("060000 0001", "100000 0001 02 0005", "0f0000 0009 02 ff01", "160000 00ff 0100", "050000 ff00")
    asked = [*(request.head for request in modbus_requests()[0]), *map(bytes.fromhex, writes)]
    for pdu in (*asked, *map(tables.answer, asked), b"\x84\x02"):
        for frame in (pdu, rtu_frames.framed(1, pdu) * 2, HEADER.pack(1, 0, len(pdu) + 1, 1) + pdu):
            yield b"\x03" + frame


SEALING = Sealing(checksum("xor8"), 0, "little")


def serial(data):
    """A rig file's pattern, and then what comes down the line."""
    text, _, line = data.partition(b"\n")
    for make, splitter in (
        (lambda: TextPattern(text_of(text), "\n", ours=False), LineSplitter()),
        (lambda: BinaryPattern(text_of(text), "little", SEALING), FrameSplitter()),
    ):
        pattern = None
        with refusing(ValueError, text_of(text)):
            pattern = make()
        if pattern:
            splitter.expect(pattern)
            for piece in in_pieces(line):
                for message in splitter.feed(piece):
                    numbers = pattern.unpack(message)
                    assert numbers is None or len(numbers) == len(pattern.fields)
                    splitter.shown(message)
                assert len(splitter.rest) <= LONGEST
            ones = [1.0] * len(pattern.fields)
            if isinstance(pattern, BinaryPattern):
                assert list(pattern.unpack(pattern.pack(ones))) == ones


def serial_seeds():
    yield b"S {x} {_} {th:.3f}\n\x05S 1.5 on -2e3\r\nS nan x ovf\n"
    yield b"T={value:d} C {{}}\n\x02T=21 C {}\n"
    for text in ("AA 55 {x:int32} {_:uint8} {th:float32}", "0x02, {x:bool} {y:float64} {checksum} 03"):
        yield f"{text}\n\x04".encode() + BinaryPattern(text, "little", SEALING).pack([1, 2]) * 3


def expression(data):
    with refusing(ValueError, text := text_of(data)):
        parse(text)
        with refusing(Mistake, text):
            source = sealed("/rig.toml", {"/rig.toml": OVEN})
            source.tables["interlocks"]["too_hot"]["when"] = text
            Assembly(Rig(source))


def expression_seeds():
    yield b'held(temp > 5 and not bad(temp), "5 s") or 1 < target <= 2e3 # why'
    yield b"clip(rate(temp), -1, 1) ** 2 % 3 if loop else median(temp, previous(heat), pi) / sample(time, armed)"
    yield b"atan2(sin(temp), -sqrt(abs(0x10))) != wrap(log(exp(tanh(1_0)))) * min(1, 2) + max(sign(temp), heat.manual)"


def fuzzy(data):
    (suffix, text), system = headed(data), None
    with refusing(ValueError, text):
        system = read_system(text, f"system{suffix}")
    if system:
        layout(system, 0.1)
        notes_on_idle_sets(system), gap_notes(system), notes_beyond_ranges(system)
        read_system(write_toml(system, []), "again.toml")


FCL = """FUNCTION_BLOCK tipper
VAR_INPUT service : REAL; END_VAR
VAR_OUTPUT tip : REAL; END_VAR
FUZZIFY service RANGE := (0 .. 10); TERM poor := (0, 1) (4, 0); TERM good := trian 1 5 10; END_FUZZIFY
DEFUZZIFY tip TERM cheap := (0, 0) (5, 1) (10, 0); TERM rich := gauss 20 3; METHOD : COG; DEFAULT := 0;
RANGE := (0 .. 30); END_DEFUZZIFY
RULEBLOCK first AND : MIN; ACT : MIN; ACCU : MAX; (* a comment *)
RULE 1 : IF service IS poor OR service IS NOT good THEN tip IS cheap WITH 0.5;
RULE 2 : IF service IS good THEN tip IS rich;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""


def fuzzy_seeds():
    files = [("tipper.fcl", FCL), *((path, text) for path, text in example_files().items() if len(text) < 4000)]
    for path, text in files:
        with contextlib.suppress(ValueError):
            system = read_system(re.sub(r',\s*"checksum": "\w+"', "", text), path)
            yield f"{Path(path).suffix}\n{text}".encode()
            for suffix, write in ((".toml", write_toml), (".fll", write_fll), (".fis", write_fis)):
                yield f"{suffix}\n{write(system, [])}".encode()


def tags(data):
    done = None
    with on_disk(data) as path, refusing(Mistake, text_of(data)):
        done = convert(read_export(path), (), None, "modbus-tcp://127.0.0.1:5020", None)
    if done:
        Rig(sealed("/rig.toml", {"/rig.toml": done.text}))


def tags_seeds():
    return [path.read_bytes() for path in sorted((ROOT / "tests/hil/tag_import/samples").iterdir())]


def log(data):
    with on_disk(data) as path, refusing(Mistake, text_of(data)):
        read_log(path)


def log_seeds():
    times = [dt.datetime(2025, 2, 13, 23, 59, 50) + dt.timedelta(seconds=2 * n) for n in range(12)]
    for form in ("%S", "17394911%S.5", "%H:%M:%S", "%I:%M:%S %p", "%Y-%m-%dT%H:%M:%S.%f+01:00", "%d/%m/%Y %H:%M:%S"):
        text = "time,heat (%),temp\n" + "".join(f"{at:{form}},{n % 3},{20 + n / 4}\n" for n, at in enumerate(times))
        yield text.encode()
        yield ('"Kiln 3"\r\n\r\n' + text.replace(",", ";").replace(".", ",")).encode()


def model(data):
    """As a rig uses it. Without its checksum, so that an edit gets past that."""
    name, text = headed(data)
    for kind in (Network, Map):
        with refusing(ValueError, text):
            read_model(text, "model.json", kind)
    if rig := model_users().get(name):
        with refusing(Mistake, text):
            checked(Rig(sealed(rig, {str(EXAMPLES / name): text})))


@functools.cache
def model_users():
    users = {}
    for path, text in example_files().items():
        for name in re.findall(r'^file = "([\w/]+\.json)"', text, re.MULTILINE) if "duration" not in text else ():
            users.setdefault(str((Path(path).parent / name).relative_to(EXAMPLES)), path)
    return {name: path for name, path in users.items() if "furnace" not in name}


def model_seeds():
    for name in model_users():
        yield (f"{name}\n" + re.sub(r',\s*"checksum": "\w+"', "", (EXAMPLES / name).read_text())).encode()


def checked(rig):
    """What `hil check` does, and then what `--emulate` adds."""
    assembly = Assembly(rig)
    for station in rig.equipment.stations.values():
        describe(assembly, station)
    return Emulation(rig)


def rig_file(data):
    name, text = headed(data)
    if (path := str(EXAMPLES / name)) not in example_files() or not path.endswith(".toml"):
        return
    with refusing(Mistake, text):
        source = sealed(path, {path: text})
        if "duration" not in tomllib.loads(example_files()[path]):
            checked(Rig(source))
            return
        scenario, base = Scenario(source), Scenario(Source(Path(path))).rig_source(None, ()).path
        rig = Rig(scenario.rig_source(base, ()))
        scenario.bind(Venue(rig, Emulation(rig)))


def rig_file_seeds():
    """The furnace takes too long to load for a fuzzer, and the rbf examples have code."""
    for path, text in example_files().items():
        if path.endswith(".toml") and not re.search("furnace|rbf", path):
            yield f"{Path(path).relative_to(EXAMPLES)}\n{text}".encode()


TARGETS = {
    target.__name__: (target, globals()[f"{target.__name__}_seeds"])
    for target in (modbus, serial, expression, fuzzy, tags, log, model, rig_file)
}
