"""The sketch of deploy/arduino, compiled with Debian's Arduino core and run cycle by cycle in simavr."""

import ctypes
import subprocess
from pathlib import Path

from drivers.serial.text import LineSplitter, TextPattern
from tests.support.outside import ROOT, missing, needs

FOLDER = ROOT / "deploy" / "arduino"
SKETCH = FOLDER / "pendulum" / "pendulum.ino"
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
CORE = ARDUINO / "cores" / "arduino"
MS = 16000
"""In cycles."""
SENT, STEP, DIRECTION, TICK = range(4)
LEFT, RIGHT = 1 << 4, 1 << 5
FRAMING_ERROR = 0x8000


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def compile_sketch(folder, text):
    """With the options of the Arduino IDE for an Uno, and no warning allowed in the sketch."""
    if not CORE.exists():
        missing("arduino-core-avr is not installed")
    gcc = [needs("avr-gcc"), "-mmcu=atmega328p", "-DF_CPU=16000000L", "-Os", "-flto", "-ffunction-sections"]
    gcc += ["-fdata-sections", "-I", CORE, "-I", ARDUINO / "variants" / "standard"]
    cpp = [*gcc, "-c", "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]
    (folder / "sketch.cpp").write_text(text)
    call(*cpp, "-Wall", "-Wextra", "-Werror", "sketch.cpp", cwd=folder)
    call(*cpp, CORE / "main.cpp", cwd=folder)
    call(*gcc, "-c", *(CORE / name for name in ("wiring.c", "wiring_digital.c", "hooks.c")), cwd=folder)
    call(*gcc, "-Wl,--gc-sections", *sorted(folder.glob("*.o")), "-lm", "-o", "sketch.elf", cwd=folder)
    return folder / "sketch.elf"


def build_simulator(folder):
    if not Path("/usr/include/simavr").exists():
        missing("libsimavr-dev is not installed")
    source = Path(__file__).with_name("simavr_board.c")
    call(needs("gcc"), "-O2", "-shared", "-fPIC", source, "-lsimavr", "-o", folder / "board.so")
    simulator = ctypes.CDLL(str(folder / "board.so"))
    simulator.log_of_events.restype = ctypes.POINTER(ctypes.c_int64)
    simulator.memory.restype = ctypes.POINTER(ctypes.c_uint8)
    return simulator


class Board:
    """What is seen from outside the chip. Frames are read, and commands written, by hil's own code."""

    def __init__(self, simulator, firmware, device):
        assert simulator.power_up(bytes(firmware)) == 0
        self.simulator, self._firmware, self._splitter = simulator, firmware, LineSplitter()
        self._stream = TextPattern(device["stream"], "\n", ours=False)
        self._command = TextPattern(device["command"], "\n", ours=True)
        self._stop = f"{device['stop']}\n".encode()
        self.now = self.position = self._way = 0
        self.frames, self.frame_times, self.events = [], [], []
        self.positions = [0]
        """By the pulses on the driver's pins, after each millisecond."""
        self.wait(5)

    def send(self, data):
        for byte in data:
            self.simulator.send_byte(byte)

    def repeat(self, line, milliseconds):
        """Returns the events of that time."""
        events = []
        for _ in range(milliseconds):
            self.send(line)
            self.wait(1)
            events += self.events
        return events

    def command(self, accel, milliseconds=1):
        return self.repeat(self._command.pack([accel]), milliseconds)

    def stop(self, milliseconds=1):
        return self.repeat(self._stop, milliseconds)

    def open_switches(self, which):
        self.simulator.drive(LEFT | RIGHT, which)

    def spin(self, counts, per_second):
        self.simulator.spin(counts, round(1000 * MS / per_second))

    def preset(self, variable, number):
        """Write a count into the chip's memory, which saves the days that it would take to get there."""
        symbols = [line.split() for line in call("avr-nm", self._firmware).splitlines()]
        (address,) = (int(words[0], 16) & 0xFFFF for words in symbols if words[-1].partition(".")[0] == variable)
        for index, byte in enumerate(number.to_bytes(4, "little", signed=True)):
            self.simulator.memory()[address + index] = byte

    def wait(self, milliseconds):
        for _ in range(milliseconds):
            self.now += 1
            count = self.simulator.run_until(ctypes.c_int64(self.now * MS))
            assert count >= 0, "the chip has crashed"
            numbers = self.simulator.log_of_events()[: 3 * count]
            self.events = events = list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
            for cycle, kind, value in events:
                if kind == SENT:
                    for line in self._splitter.feed(bytes([value])):
                        self.frames.append(self._stream.unpack(line))
                        assert self.frames[-1], line
                        self.frame_times.append(cycle / MS)
                elif kind == DIRECTION:
                    self._way = value
                elif kind == STEP and value:
                    self.position += 1 if self._way else -1
            self.positions.append(self.position)
