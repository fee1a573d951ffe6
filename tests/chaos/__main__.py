"""`make chaos`: random faults, commands and live changes on every link, under a checker on the PLC's side.

It exits 1 after a breach, and shows what led up to it. In lock-step, `--episode` plays the same again.
"""

import argparse
import contextlib
import io
import math
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import CancelledError, ProcessPoolExecutor
from pathlib import Path

from tests.chaos.lock_step import LockStep
from tests.chaos.rigs import LINKS

IN_AN_EPISODE = {"lock-step": 100, "processes": 12}


def played(name):
    """An episode's name is its seed, its kind and its number."""
    _, kind, number = name.split("/")
    link, folder = list(LINKS)[int(number) % len(LINKS)], Path(tempfile.mkdtemp(prefix="chaos-"))
    if kind == "processes":
        from tests.chaos.processes import Processes

        episode = Processes(folder, link, name, 0.05)
    else:
        # Below 50 ms the heartbeat has a rhythm of its own.
        short = 0.04 if "rtu" in link else 0.02
        episode = LockStep(folder, link, name, short if int(number) // len(LINKS) % 3 == 2 else 0.1)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            episode.play(IN_AN_EPISODE[kind])
        wrong = "".join(f"{breach.check}: {breach.text}\n" for breach in episode.witness.breaches[:1])
    except BaseException:
        wrong = traceback.format_exc()
    if not wrong:
        shutil.rmtree(folder)
    elif witness := getattr(episode, "witness", None):
        end = min((breach.time for breach in witness.breaches), default=math.inf)
        wrong += "".join([f"  {time:10.3f} {text}\n" for time, text in witness.trail if time <= end][-25:])
    print(f"{name} on {link}: {f'FAILED, in {folder}: {wrong}' if wrong else 'held'}", file=sys.stderr, flush=True)
    times = episode.witness.times if hasattr(episode, "witness") else []
    return kind, link, bool(wrong), episode.faults, episode.commands, episode.replayed, times


def report(results):
    faults, commands, times = defaultdict(Counter), defaultdict(Counter), defaultdict(list)
    for kind, link, _, struck, given, _, taken in results:
        commands[kind] += given
        for fault, count in struck.items():
            faults[fault][link] += count
            faults["all"][link] += count
        for danger, seconds, deadline in taken:
            times[kind, danger].append((seconds / deadline, seconds, deadline, link))
    print("| fault |", *(f"{link} |" for link in LINKS), f"all |\n{'|---' * (len(LINKS) + 2)}|")
    for fault, counts in sorted(faults.items(), key=lambda item: (item[0] == "all", item[0])):
        print(f"| {fault} |", *(f"{counts[link]} |" for link in LINKS), f"{counts.total()} |")
    print("\n| run | cause | times | worst time to safe | its deadline | on |\n|---|---|---|---|---|---|")
    for (kind, danger), all_ in sorted(times.items()):
        _, seconds, deadline, link = max(all_)
        print(f"| {kind} | {danger} | {len(all_)} | {seconds:.2f} s | {deadline:.2f} s | {link} |")
    for kind, given in commands.items():
        print(f"\nCommands in {kind}: {'; '.join(f'{command} {count}' for command, count in sorted(given.items()))}")
    failed = sum(result[2] for result in results)
    print(f"\n{sum(result[5] for result in results):,} scans replayed. {failed} of {len(results)} episodes failed.")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--faults", type=int, default=10_000, help="In lock-step.")
    parser.add_argument("--process-faults", type=int, default=120, help="In real processes and real time.")
    parser.add_argument("--episode", action="append", help="Only this one, such as 1/lock-step/7.")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    names = arguments.episode or [
        f"{arguments.seed}/{kind}/{number}"
        for kind, count in (("processes", arguments.process_faults), ("lock-step", arguments.faults))
        for number in range(math.ceil(count / IN_AN_EPISODE[kind]))
    ]
    results = []
    with ProcessPoolExecutor(
        arguments.jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        jobs = [pool.submit(played, name) for name in names]
        # Ctrl-C lets the episodes that are under way end, and reports on all that have been played.
        signal.signal(signal.SIGINT, lambda *_: [job.cancel() for job in jobs])
        for job in jobs:
            with contextlib.suppress(CancelledError):
                results.append(job.result())
    sys.exit(bool(report(results)))


if __name__ == "__main__":
    main()
