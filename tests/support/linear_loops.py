"""A PID on a linear plant: as files for the product, and worked out apart from it with scipy."""

import numpy as np
from scipy.signal import cont2discrete, tf2ss


class LinearLoop:
    def __init__(self, numerator, denominator, delay, period, seconds):
        """The delay must be a whole number of periods."""
        self.numerator, self.denominator, self.period = list(numerator), list(denominator), period
        self.late, self.scans = round(delay / period), round(seconds / period)
        assert np.isclose(self.late * period, delay)
        self._a, self._b, self._c, _, _ = cont2discrete(tf2ss(numerator, denominator), period)

    def files(self, folder, kp, ti):
        """A unit load step from the second scan on. Returns the scenario."""
        (folder / "rig.toml").write_text(f"""
            rig = {{ name = "loop", period = "{self.period!r} s" }}
            devices.plc = {{ url = "modbus-tcp://127.0.0.1:5020", heartbeat = "40100" }}
            inputs.y = {{ address = "30001", type = "float64" }}
            setpoints.target.value = 0
            blocks.loop = {{ kind = "pid", pv = "y", sp = "target", kp = {float(kp)!r}, ti = "{float(ti)!r} s" }}
            outputs.u = {{ address = "40001", type = "float64", range = [-1e6, 1e6], safe = 0, source = "loop" }}

            [emulator]
            plant = "transfer_function"
            numerator = {self.numerator}
            denominator = {self.denominator}
            dead_time = "{self.late * self.period:.12g} s"
        """)
        (folder / "scenario.toml").write_text(f"""
            rig = "rig.toml"
            duration = "{self.scans * self.period:.12g} s"
            step = [{{ at = "{2 * self.period!r} s", plant.load = 1 }}]
        """)
        return folder / "scenario.toml"

    def ms(self, kp, ti, td=0.0):
        """Of the sampled loop, on a grid much finer than the tuner's."""
        z = np.exp(1j * np.geomspace(0.01 / self.scans, np.pi, 8000))
        states = np.linalg.solve(z[:, None, None] * np.eye(len(self._a)) - self._a, self._b)
        plant = (self._c @ states).ravel() * z**-self.late
        s = (1 - 1 / z) / self.period
        return float(np.max(1 / np.abs(1 + kp * (1 + 1 / (ti * s) + td * s / (1 + td * s / 10)) * plant)))

    def iae(self, kp, ti, td=0.0):
        """After a unit load step, over twice the scenario's time, so that no slow tail or growth can hide."""
        x, held, h = np.zeros(len(self._a)), [0.0] * self.late, self.period
        total = integral = slope = last = 0.0
        for k in range(2 * self.scans):
            y = float(self._c[0] @ x)
            integral += y * h / ti
            slope = (td / 10 * slope + td * (y - last)) / (td / 10 + h)
            held.append(1 - kp * (y + integral + slope))
            x, last, total = self._a @ x + self._b[:, 0] * held[k], y, total + abs(y) * h
        return total


def simc(numerator, denominator, delay):
    """Skogestad's PI by the half rule, and its effective delay. A complex pair of poles counts as two equal lags."""
    lags = [*sorted((-1 / np.roots(np.trim_zeros(denominator, "b"))).real, reverse=True), 0.0, 0.0]
    delay += -numerator[0] / numerator[1] if len(numerator) == 2 else 0.0
    if denominator[-1] == 0:
        delay += lags[0] / 2 + sum(lags[1:])
        return denominator[-2] / (2 * numerator[-1] * delay), 8 * delay, delay
    lag, delay = lags[0] + lags[1] / 2, delay + lags[1] / 2 + sum(lags[2:])
    return lag * denominator[-1] / (2 * numerator[-1] * delay), min(lag, 8 * delay), delay
