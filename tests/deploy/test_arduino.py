"""The compiled sketch in a simulated ATmega328P, seen from its pins."""

import contextlib
import math
import os
import random
import re
import shutil
import subprocess
import tomllib
import tty

import numpy as np
import pytest

from hil.rig.emulation import MOVE, SENSE
from hil.rig.rig import SCAN, Rig
from hil.rig.scenario import JUDGE, Scenario
from hil.rig.source import Source
from hil.simulation import READ, Lane, Simulation
from tests.support import arduino
from tests.support.arduino import DIRECTION, FOLDER, FRAMING_ERROR, LEFT, MS, RIGHT, SENT, SKETCH, STEP, TICK, Board
from tests.support.command import EXAMPLES, HIL, hil

CART = tomllib.loads((EXAMPLES / "pendulum/rig.toml").read_text())["devices"]["cart"]
OVERLAY = tomllib.loads((FOLDER / "arduino.toml").read_text())
METRES = OVERLAY["inputs"]["travel"]["scale"]
MICROSECOND = MS / 1000


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    return arduino.build_simulator(tmp_path_factory.mktemp("simavr"))


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return arduino.compile_sketch(tmp_path_factory.mktemp("sketch"), SKETCH.read_text())


@pytest.fixture
def board(simulator, firmware):
    return Board(simulator, firmware, CART)


@pytest.fixture
def example(tmp_path):
    shutil.copytree(EXAMPLES / "pendulum", tmp_path, dirs_exist_ok=True)
    shutil.copy(FOLDER / "arduino.toml", tmp_path)
    return tmp_path


def edited(**constants):
    text = SKETCH.read_text()
    for name, value in constants.items():
        text, found = re.subn(rf"\b{name} = [^;,]+", f"{name} = {value}", text, count=1)
        assert found
    return text


def speed(board):
    """In m/s, over the last 10 ms."""
    return (board.positions[-1] - board.positions[-11]) * METRES / 0.01


def coasting(board, at):
    board.command(math.copysign(25, at), round(abs(at) / 0.025))
    board.command(0, 12)
    assert speed(board) == pytest.approx(at, abs=0.006)
    return board.position


def test_its_port_and_its_watchdog_are_those_of_the_rig_file(board, example):
    status, divisor = (board.simulator.memory()[register] for register in (0xC0, 0xC4))  # UCSR0A, UBRR0L
    assert 1000 * MS / (8 if status & 2 else 16) / (divisor + 1) == OVERLAY["devices"]["cart"]["baud"]
    assert CART["watchdog"] == re.search(r"WATCHDOG_MS = (\d+)", SKETCH.read_text())[1] + " ms"
    hil("check", example / "arduino.toml")


def test_frames_come_each_millisecond_and_nothing_moves_unasked(board):
    board.wait(200)
    assert board.frames[-200:] == [[0, 0, 0]] * 200
    assert np.diff(board.frame_times) == pytest.approx(1, abs=0.03)
    assert board.frame_times[-1] - board.frame_times[-201] == pytest.approx(200, abs=0.03)
    assert not any(board.positions)


@pytest.mark.parametrize("accel", [0.05, -1.234, 10, -12.5])
def test_a_command_is_the_carts_acceleration_and_the_frames_count_its_steps(board, accel):
    board.command(accel, 100)
    # A command waits for the firmware's next millisecond.
    assert board.position * METRES == pytest.approx(accel * 0.099**2 / 2, rel=0.01, abs=METRES)
    board.stop(50)
    assert board.frames[-1][0] == board.position


def test_the_acceleration_and_the_speed_are_limited(board):
    board.command(99.999, 30)
    assert board.position * METRES == pytest.approx(30 * 0.029**2 / 2, rel=0.03)
    board.command(99.999, 40)
    assert speed(board) == pytest.approx(1.25, abs=0.006)


@pytest.mark.parametrize("at", [1, -1])
@pytest.mark.parametrize(
    ("line", "delay"), [(b"X\n", 0), (b"", 0.029), (b"U 0.0\n", 0.029)], ids=["X", "silence", "junk"]
)
def test_it_brakes_at_its_limit_and_the_next_command_starts_it_again(board, at, line, delay):
    start = coasting(board, at)
    board.repeat(line, 80)
    assert (board.position - start) * METRES * at == pytest.approx(delay + 1 / (2 * 30), abs=0.001)
    assert speed(board) == 0
    coasting(board, -at)


def test_a_gap_shorter_than_the_watchdog_does_not_brake(board):
    coasting(board, 1)
    board.wait(27)
    board.command(0, 10)
    assert speed(board) == pytest.approx(1, abs=0.006)


@pytest.mark.parametrize(("way", "switch"), [(-1, LEFT), (1, RIGHT)])
def test_a_switch_stops_it_short_of_the_end_whatever_is_commanded_and_lets_it_leave(board, way, switch):
    start = coasting(board, 1.25 * way)
    board.open_switches(switch)
    board.command(30 * way, 80)
    assert (speed(board), board.frames[-1][2]) == (0, way)
    assert 1.25**2 / (2 * 30) < (board.position - start) * METRES * way < 0.03
    coasting(board, -0.5 * way)


def test_with_the_switches_unplugged_it_stands_still_and_reports_what_the_rig_takes_as_bad(board):
    board.open_switches(LEFT | RIGHT)
    board.wait(3)
    board.command(30, 20)
    board.command(-30, 20)
    assert not any(board.positions)
    assert board.frames[-1][2] == 2


def test_a_spike_on_a_switch_is_not_reported(board):
    board.open_switches(LEFT)
    board.wait(1)
    board.open_switches(0)
    board.wait(5)
    assert not any(frame[2] for frame in board.frames)


def test_at_its_busiest_it_loses_no_step_count_or_frame_and_its_pulses_suit_a_driver(board):
    board.preset("turn", start := -1_999_999_999)
    board.spin(9000, per_second=25_000)
    events = [event for accel in (-30, 30, -30, 30) for event in board.command(accel, 100)]
    board.stop(50)
    assert board.frames[-1] == [board.position, start + 9000, 0]
    assert not np.isnan(board.frames).any()
    assert np.diff(board.frame_times[-450:]).max() < 1.5

    def times(kind, *levels):
        return np.array([cycle for cycle, what, level in events if what == kind and level in levels]) / MICROSECOND

    assert len(times(TICK, 1)) == pytest.approx(400 * 40, abs=1)
    rises, falls, turns = times(STEP, 1), times(STEP, 0), times(DIRECTION, 0, 1)
    assert min(fall - rise for rise, fall in zip(rises, falls, strict=False)) > 3
    assert len(turns) == 3
    assert min(rises[np.searchsorted(rises, turns)] - turns) > 5


@pytest.mark.parametrize("counts", [2400, -2400])
def test_the_encoder_is_counted_both_ways(board, counts):
    board.spin(counts, per_second=20_000)
    board.wait(125)
    assert board.frames[-1][1] == counts


def test_an_encoder_that_outruns_it_reads_as_bad_for_long_enough_to_trip(board):
    board.spin(100, per_second=60_000)
    board.wait(300)
    assert sum(math.isnan(frame[1]) for frame in board.frames) >= 250
    assert not math.isnan(board.frames[-1][1])


GARBLED = [
    *(b"U", b"U ", b"U 9", b"U 9.", b"U 9.0", b"U 9.00", b"U 9000", b"U 9.0000", b"U .900", b"U -.900", b"U 100.000"),
    *(b"U9.000", b"U  9.000", b"u 9.000", b" U 9.000", b"UU 9.000", b"U 9.000 ", b"U 9,000", b"U --9.000", b"U +9.000"),
    *(b"U nan", b"U inf", b"U 1e1", b"U 9.0e1", b"U 9.00\0", b"U 9.000\0", b"U \xb9.000", b"U 9..000", b"S 9.000"),
    *(b"U 9.000U 9.000", b"U -29.0000", b"U -29.000" + b"0" * 300),
    *(b"?" * length + b"U 9.000" for length in (9, 10, 11, 63, 64, 256)),
]


def test_a_garbled_or_overlong_line_is_no_command(board):
    for line in GARBLED:
        board.send(line + b"\n")
        board.wait(15)
        assert not any(board.positions), line
    board.repeat(b"U 9.000\r\n", 10)
    assert board.position > 0


def test_a_line_with_a_framing_error_or_a_pause_in_it_is_no_command(board):
    board.repeat([*b"U ", ord("9") | FRAMING_ERROR, *b".000\n"], 10)
    board.send(b"U 1")
    board.wait(300)
    board.send(b"9.000\n")
    board.wait(15)
    assert not any(board.positions)
    board.send(b"U 1")
    board.wait(2)
    board.send(b"9.000\n")
    board.wait(15)
    assert board.position > 0


def test_a_flood_of_noise_moves_nothing_and_the_frames_go_on(board):
    board.send(random.Random(1).randbytes(45 * 300))
    board.wait(320)
    assert not any(board.positions)
    assert np.diff(board.frame_times).max() < 1.5


def test_bytes_lost_to_a_full_inbox_never_make_another_command(board):
    """Long numbers leave it no time to read all of a flood. With some nines lost, each line would be a command."""
    board.preset("turn", -1_999_999_999)
    board.preset("travel", -1_999_999_999)
    board.send(b"".join(b"U %b.000\n" % (b"9" * (3 + index % 12)) for index in range(700)))
    board.wait(220)
    assert not any(board.positions)


def test_the_cart_and_the_pole_can_be_reversed(simulator, tmp_path):
    firmware = arduino.compile_sketch(tmp_path, edited(CART_REVERSED="true", POLE_REVERSED="true"))
    board = Board(simulator, firmware, CART)
    board.spin(10, per_second=1000)
    board.command(10, 20)
    board.stop(20)
    assert board.position < 0
    assert board.frames[-1] == [-board.position, -10, 0]


@pytest.mark.parametrize(
    ("constants", "advice"),
    [
        ({"STEP_LENGTH": 12.27e-6}, "fewer microsteps"),
        ({"TOP_SPEED": 1.5}, "could not stop"),
        ({"BAUD": 921600}, "500000"),
    ],
)
def test_constants_that_the_board_cannot_keep_to_do_not_compile(tmp_path, constants, advice):
    with pytest.raises(RuntimeError, match=advice):
        arduino.compile_sketch(tmp_path, edited(**constants))


@pytest.mark.long
def test_hil_reads_it_over_a_serial_port_and_finds_the_switches_unplugged(board, example):
    board.spin(1200, per_second=20_000)
    board.preset("travel", 2000)
    board.open_switches(LEFT | RIGHT)
    board.wait(70)
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    # The simulated chip may run slower than a real one.
    keys = [f"url=serial://{os.ttyname(theirs)}", "timeout=5 s", "grace=15 s", "watchdog=30 s"]
    command = [*HIL, "read", example / "arduino.toml", *(f"--set=devices.cart.{key}" for key in keys)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reading:
        while reading.poll() is None:
            board.wait(1)
            with contextlib.suppress(BlockingIOError):
                os.write(ours, bytes(value for _, kind, value in board.events if kind == SENT))
        shown = reading.stdout.read()
    os.close(ours)
    os.close(theirs)
    assert reading.returncode == 1
    assert re.search(r"travel +0.1 m.*\n *turn +3.14.*\n *switch .*range", shown), shown


@pytest.mark.long
def test_the_example_homes_swings_up_and_balances_through_the_firmware(board, example):
    """hil's scan reads the firmware's frames and commands it. The plant's cart goes where the step pulses say."""
    scenario = Scenario(Source(example / "scenario.toml"))
    # The plant is driven by acceleration, and following whole steps takes sharp ones.
    simulation = Simulation(Rig(scenario.rig_source(example / "arduino.toml", ["emulator.accel_limit=1000"])), scenario)
    slots, sensors = simulation.engine.slots, simulation.emulation.sensors
    travel, turn, switch = (sensors[tag]["raw"] for tag in ("travel", "turn", "switch"))
    asked, driven = simulation.rig.limiters["accel"]["raw"], simulation.emulation.actuators["accel"]["raw"]
    sense, scan, move = (simulation.engine.sequence(*stages) for stages in ([SENSE], [READ, SCAN, JUDGE], [MOVE]))
    lane, counted = Lane(simulation, slots), 0
    move.run(ticks=0)

    def millisecond(_):
        nonlocal counted
        sense.run(ticks=0)
        board.spin(round(slots[turn]) - counted, per_second=20_000)
        board.open_switches({-1: LEFT, 0: 0, 1: RIGHT}[slots[switch]])
        counted = round(slots[turn])
        slots[travel], slots[turn], slots[switch] = board.frames[-1]
        scan.run()
        board.command(slots[asked] / 1000) if lane.panel.state(lane.panel.groups["main"]) == "armed" else board.stop()
        slots[driven] = np.diff(board.positions[-3:], 2)[0] * METRES / 0.001**2 * 1000
        move.run(ticks=0)
        return 1

    assert sum(lane.play(millisecond)) > 10_000
    assert len(lane.verdicts()) >= 3
    assert [str(verdict) for verdict in lane.verdicts() if not verdict.passed] == []
