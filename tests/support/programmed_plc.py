"""The programs of deploy/plc as running PLCs."""

import re
import struct
import threading
import time

from tests.support.outside import ROOT
from tests.support.structured_text import Project
from tests.support.watched_plc import WatchedPlc, Write

FOLDER = ROOT / "deploy" / "plc"


def source(program):
    return "".join((FOLDER / f"{name}.st").read_text() for name in ("HilHeartbeat", "HilHandover", program))


class Program:
    """One program and its variables, scanned when the test says."""

    def __init__(self, name, text=None):
        self.name, self._project = name, Project(text or source(name))
        self.variables = self._project.instance(name)

    def __getitem__(self, name):
        return self.variables[name.upper()]

    def __setitem__(self, name, value):
        self.variables[name.upper()] = type(self[name])(value)

    def scan(self, milliseconds):
        self._project.scan(self.name, self.variables, milliseconds)

    def power_cycle(self, retained):
        self.variables = self._project.instance(self.name) | {name.upper(): self[name] for name in retained}


class ProgrammedPlc(WatchedPlc):
    """Scans a program every 10 ms, and between scans serves the variables whose comments give a Modbus address."""

    def __init__(self, name, thermocouple):
        super().__init__()
        self.program, self.lock, self.heater = Program(name), threading.Lock(), []
        self.program["Thermocouple"] = thermocouple
        mapped = re.findall(r"(\w+) : \w+; +\(\* ([0134])(\d{4})\b", source(name))
        self._mapped = {(int(table), int(number) - 1): variable for variable, table, number in mapped}
        self._off, self._task = threading.Event(), threading.Thread(target=self._cycle)

    def __enter__(self):
        self._task.start()
        return super().__enter__()

    def __exit__(self, *_):
        self._off.set()
        self._task.join()
        super().__exit__()

    def holds(self, **values):
        with self.lock:
            return all(self.program[name] == value for name, value in values.items())

    def power_cycle(self):
        """Every register keeps its value."""
        with self.lock:
            self.drop_connections()
            self.program.power_cycle([*self._mapped.values(), "Thermocouple"])
            self.program.scan(round(time.monotonic() * 1000))

    def _cycle(self):
        while not self._off.wait(0.01):
            with self.lock:
                self.program.scan(round(time.monotonic() * 1000))
                self.heater.append(self.program["Heater"])

    def _answer(self, pdu):
        function, address, word = struct.unpack_from(">BHh", pdu)
        name = self._mapped.get(({1: 0, 5: 0, 15: 0, 2: 1, 4: 3, 3: 4, 6: 4, 16: 4}.get(function), address))
        if name is None or (function not in (5, 6) and word != 1):
            return bytes([function | 0x80, 2])
        with self.lock:
            if function <= 4:
                return struct.pack(">BBh" if function > 2 else ">BBB", function, 1 + (function > 2), self.program[name])
            self.program[name] = word if function <= 6 else int.from_bytes(pdu[6:], signed=True)
            self.writes.append(Write(time.monotonic(), address, self.program[name]))
        return pdu[:5]
