"""`make fuzz`: each parser under atheris, for some minutes of CPU time. It exits 1 if anything is found.

It goes on past a finding, and keeps one input for each place in the code that fails. `--again` runs those once more.
"""

import argparse
import contextlib
import os
import random
import re
import resource
import signal
import subprocess
import sys
import time
import traceback
import warnings
from pathlib import Path

import atheris

HANG = 10.0
"""Seconds of CPU time for one input, under instruments that slow it tenfold."""
MOST_MEMORY = 4 << 30
WORD = re.compile(rb'"[^"\n]*"|[-+]?\d[\d.]*(?:e[-+]?\d+)?|\w+|\[[^][\n]*\]')
ODD = [
    *b"0 -1 1 2 0.5 -0.0 1e-9 1e-320 1e9 1e308 -1e308 1e999 nan inf 65536 99999999999999999999 true false".split(),
    *b'"" [] {} [[]] [0] [0,0] [1,0] [-1e308,1e308] [""] null 1979-05-27 "0" "1/0" "1e-9s" "1e30h" "\\u0000"'.split(),
    *("²", "٣", "ª", "\x00", "9" * 5000, ""),
]


class HangError(BaseException):
    pass


def mutated(data, most, seed):
    """Most changes of a byte only break the syntax, so words and lines are changed too."""
    luck, words, lines = random.Random(seed), list(WORD.finditer(data)), data.split(b"\n")
    if not words or (draw := luck.random()) < 0.3:
        return atheris.Mutate(data, most)
    if draw < 0.85:
        word, new = luck.choice(words), luck.choice(ODD) if draw < 0.65 else luck.choice(words)[0]
        return (data[: word.start()] + (new.encode() if isinstance(new, str) else new) + data[word.end() :])[:most]
    at = luck.randrange(len(lines))
    lines[at : at + 1] = luck.choice([[], [lines[at], luck.choice(lines)], [luck.choice(lines)]])
    return b"\n".join(lines)[:most]


def no_network(event, _):
    assert event not in ("socket.getaddrinfo", "socket.connect"), "reading a file must open no connection"


def finding(target, data):
    """Where it fails and why, or None."""
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG)
    try:
        target(data)
    except (Exception, HangError) as error:
        cause = error
        while isinstance(error, AssertionError) and (cause.__cause__ or cause.__context__):
            cause = cause.__cause__ or cause.__context__
        frames = traceback.extract_tb(cause.__traceback__)
        ours = [frame for frame in frames if "site-packages" not in frame.filename and "/lib/" not in frame.filename]
        last = (ours or frames)[-1 - isinstance(error, HangError)]
        return f"{Path(last.filename).stem}.{last.name}.{type(error).__name__}", f"{last.lineno}: {error!r:.300}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


def hang(*_):
    raise HangError


def fuzz(name, seconds, folder, again):
    with (
        contextlib.nullcontext()
        if again
        else atheris.instrument_imports(["hil", "controllers", "drivers", "plant_emulators"])
    ):
        from tests.fuzz import targets
    (target, seeds), corpus, found = targets.TARGETS[name], folder / name / "corpus", folder / name / "found"
    targets.idle_loop()
    sys.addaudithook(no_network)
    warnings.simplefilter("error", RuntimeWarning)
    signal.signal(signal.SIGVTALRM, hang)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    corpus.mkdir(parents=True, exist_ok=True)
    found.mkdir(exist_ok=True)
    if again:
        left = [(path, result) for path in sorted(found.iterdir()) if (result := finding(target, path.read_bytes()))]
        print(*(f"{path}: {' at line '.join(result)}\n" for path, result in left), sep="", end="")
        sys.exit(bool(left))
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    end, places, tries = time.process_time() + seconds, set(), 0

    def one(data):
        nonlocal tries
        tries += 1
        if (result := finding(target, data)) and result[0] not in places:
            places.add(result[0])
            (found / result[0]).write_bytes(data)
            print(f"{found / result[0]}: line {result[1]}", flush=True)
        if time.process_time() > end:
            print(f"{name}: {tries:,} inputs, {len(places)} findings", flush=True)
            os._exit(bool(places))

    options = ["-max_len=16000", "-verbosity=0", "-rss_limit_mb=0", "-timeout=86400", f"-artifact_prefix={found}/"]
    atheris.Setup([name, str(corpus), *options], one, custom_mutator=mutated)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", help="By default, each in turn.")
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--folder", type=Path, default=Path(".venv/fuzz"), help="For the corpus and the findings.")
    parser.add_argument("--again", action="store_true")
    arguments = parser.parse_args()
    if arguments.target:
        fuzz(arguments.target, arguments.seconds, arguments.folder, arguments.again)
    from tests.fuzz.targets import TARGETS

    sys.exit(max(subprocess.call([*sys.orig_argv, name]) != 0 for name in TARGETS))


main()
