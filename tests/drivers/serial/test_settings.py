import pytest

from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.manual import fenced
from tests.support.rigs import scenario_file, step
from tests.support.serial_lines import BINARY_CART, TEXT_CART, cart
from tests.support.stands import Played

MANUAL = fenced("serial.md", "toml")
STREAM, TCLAB, FRAMES = MANUAL


@pytest.mark.parametrize(
    ("rig", "period"), [(STREAM, 1e-3), (TCLAB, 1), (FRAMES, 0.1)], ids=["stream", "text", "frames"]
)
def test_the_manuals_rigs_run_on_their_virtual_devices_as_they_do_in_simulation(tmp_path, rig, period):
    (tmp_path / "rig.toml").write_text(rig.replace('"pendulum"', '"pendulum"\ntilt = 3'))
    steps = step(50 * period, command="disarm") + step(60 * period, command="arm")
    scenario = scenario_file(tmp_path, f"{100 * period} s", steps)
    played = Played(scenario)
    assert (played.result["problems"], played["armed"][-1]) == ([], 1)
    played.assert_as_simulated()


def test_text_is_rounded_by_the_limiter_so_that_it_never_leaves_its_range(tmp_path):
    cart(tmp_path, TEXT_CART.replace(".3f", ".1f"))
    rig = (tmp_path / "rig.toml").read_text().replace("[-30, 30]", "[-2.57, 2.57]")
    (tmp_path / "rig.toml").write_text(rig)
    assert Played(scenario_file(tmp_path, "20 ms"))["plant.accel"].min() == -2.5


@pytest.mark.parametrize(("period", "grace"), [("1 ms", 0.03), ("20 ms", 0.2)])
def test_a_clock_has_a_short_grace_and_no_transfer(tmp_path, period, grace):
    rig = Rig.load(cart(tmp_path), [f"rig.period={period}"])
    assert rig.equipment.stations["cart"].grace == pytest.approx(grace)
    assert rig.outputs["accel"].limits.transfer == 0


@pytest.mark.parametrize(
    ("rig", "before", "after", "words"),
    [
        (STREAM, "///dev/ttyACM0", "//dev/ttyACM0", "url: .* three slashes"),
        (STREAM, 'clock = "cart"', 'clock = "kart"', r"clock: there is no \[devices.kart\].*cart"),
        (STREAM, "{th}", "{theta}", r"\[inputs.th\] device: its stream, .* has no \{th\}"),
        (STREAM, "{x} {th}", "{x}{th}", "stream: two fields touch"),
        (STREAM, "{x} {th}", "{x {th}", "stream: .* without its partner"),
        (STREAM, "{x} {th}", "{x} {x}", "twice"),
        (STREAM, ".3f", "g", r"command: .* Write \{accel\}, \{accel:.3f\}"),
        (STREAM, "{accel:.3f}", "{accel} {brake}", r"command: \{brake\} must be an output"),
        (STREAM, 'stop = "X"', 'stop = "X {accel}"', "stop: it is sent as it stands"),
        (STREAM, 'stop = "X"', 'checksum = "crc8"', 'checksum: it applies only with frames = "binary"'),
        (STREAM, 'stop = "X"', 'timeout = "0.5 ms"', "timeout: it is shorter than the time between frames"),
        (STREAM, 'stop = "X"', "boot_time = 2", "boot_time: 2 has no unit"),
        (STREAM, 'type = "int16"', "", "wrap: true needs a whole type"),
        (STREAM, "wrap = true", "wrap = 70000", "wrap: its type, int16, cannot wrap at 70000"),
        (STREAM, "wrap = true", "wrap = true\ninvalid = [-1]", "x wraps, so every number is a count"),
        (STREAM, "wrap = true", 'ask = "X?"', "ask: a device that streams is not asked"),
        (STREAM, 'heartbeat = "command"', "", 'heartbeat: missing.* Write heartbeat = "command"'),
        (STREAM, '"command"', '"40100"', "heartbeat: a serial device has no counter"),
        (TCLAB, 'period = "1 s"', 'period = "1 s"\nclock = "lab"', "clock: lab has no stream"),
        (TCLAB, 'ask = "T1"', "", "ask: missing"),
        (TCLAB, 'ask = "T1"', 'ask = "T1"\n[inputs.other]\nask = "T1"\nreply = "B {value}"', "both ask .T1."),
        (TCLAB, "Q1 {value}", "Q1", r"send: .* Put \{value\} in it"),
        (TCLAB, 'greeting = "TCLab"', "", "hello: .* with greeting"),
        (
            TCLAB,
            "[emulator]",
            '[outputs.b]\nsend = "Q2 {value}"\ngroup = "b"\nrange = [0, 1]\nsafe = 0\nsource = "0"\n[emulator]',
            "stop: it acts on outputs of several groups",
        ),
        (FRAMES, 'checksum = "crc8"', "", "checksum: missing"),
        (FRAMES, '"crc8"', '"crc9"', "checksum: 'crc9' is not one of sum8"),
        (FRAMES, '"crc8"', "{ width = 8, poly = 0x107 }", "must fit 8 bits"),
        (FRAMES, '"crc8"', '"crc8"\nchecksum_from = 4', "would not cover"),
        (FRAMES, "AA 01 00", "AA 1", "ask: 'AA 1' is not bytes"),
        (FRAMES, "AA 81 02 {value:int16}", "{value:int16}", "must start with a fixed byte"),
        (FRAMES, "{value:int16}", "{value}", "reply: .* needs a type"),
        (FRAMES, "scale = 0.1\n", 'type = "uint16"\n', "type: .* has it as int16"),
        (FRAMES, "scale = 0.01", "scale = 0.001", "does not fit a uint16"),
    ],
    ids=lambda text: "" if text in MANUAL else text[:20],
)
def test_a_mistake_is_named_with_its_key_and_what_to_write(tmp_path, rig, before, after, words):
    assert before in rig
    (tmp_path / "rig.toml").write_text(rig.replace(before, after))
    with pytest.raises(Mistake, match=words):
        Rig.load(tmp_path / "rig.toml")


def test_letter_case_in_choices_does_not_matter(tmp_path):
    typed = (
        Rig.load(cart(tmp_path, BINARY_CART.replace("crc16-ccitt", "CRC16-CCITT").replace("AA", "aa") + 'parity = "e"'))
        .equipment.stations["cart"]
        .device
    )
    assert (typed.checksum, typed.parity) == ("crc16-ccitt", "E")
