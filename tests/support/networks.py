"""Networks with known weights, logs to train on, and `hil train` within the test's process."""

import shlex

import numpy as np

from controllers.execution.networks.model import Network, Signal
from tests.support.in_process import command


def signal(name, lags=(), span=(-10.0, 10.0)):
    """One that the network sees unscaled."""
    return Signal(name=name, lags=list(lags), range=span, start=0.0, centre=0.0, spread=1.0)


def model_file(folder, job, inputs, outputs, layers, **keys):
    path = folder / f"{job}.json"
    path.write_text(Network(job=job, inputs=inputs, outputs=outputs, layers=layers, **keys).text())
    return path


def lag_model(folder, gain, pole, delay=1, span=(-1000.0, 1000.0)):
    """temp(k) = pole temp(k-1) + (1 - pole) gain heat(k - delay)."""
    signals = [signal("heat", [delay], (0.0, 100.0))], [signal("temp", [1], span)]
    return model_file(folder, "plant", *signals, [[[0.0, gain * (1 - pole), pole]]], sample_time=1.0)


def log_file(path, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, delimiter=",", header=",".join(columns), comments="", fmt="%.12g")
    return path


def train(job, log, options, out=None):
    """The command's JSON. A refusal is raised as it is."""
    out = out or log.with_suffix(".json")
    return command("train", job, log, *shlex.split(options), "-o", out)
