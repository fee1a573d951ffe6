"""The double pendulum at 1 kHz in real time, while ten consoles watch it and exports of its record run end to end."""

import contextlib
import http.client
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.measure import Row
from benchmarks.pendulum import MOST_MISSED
from benchmarks.running import running
from hil import Client
from hil.cli.start import example_folder

CONSOLES = 10
SECONDS = 60
ALONE = 30  # s before anyone watches. It also gives the exports something to read.
TREND, TREND_EVERY, BUCKETS = 30, 5, 500  # as the page's overview asks
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def _download(client: Client, path: str, ending: threading.Event) -> bool:
    """Whether it came whole. The bytes are not parsed, since a console's own work is done on another machine."""
    with contextlib.closing(http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {client.token}"})
        if (response := connection.getresponse()).status != http.HTTPStatus.OK:
            raise RuntimeError(f"{path}: {response.read().decode()}")
        while response.read1(1 << 16):
            if ending.is_set():
                return False
    return True


def _stream(client: Client, ending: threading.Event) -> None:
    client.get("/whoami")
    if _download(client, f"/stream?every={client.get('/layout')['every']}&after=0", ending):
        raise RuntimeError("a stream ended early")


def _trends(client: Client, ending: threading.Event) -> int:
    cart = client.get("/layout")["picture"]["cart"]
    names = [cart["position"], cart["target"], *(pole["angle"] for pole in cart["poles"])]
    count = 0
    while not ending.is_set():
        query = {"from": time.time() - TREND, "to": time.time(), "points": BUCKETS, "signal": names}
        count += _download(client, f"/history?{urlencode(query, doseq=True)}", ending)
        ending.wait(TREND_EVERY)
    return count


def _exports(client: Client, ending: threading.Event) -> int:
    count = 0
    while not ending.is_set():
        count += _download(client, "/export?format=csv", ending)
    return count


@contextlib.contextmanager
def _browser(client: Client) -> Iterator[int]:
    """Yields how many real consoles it has opened."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{client.url}/#token={client.token}")
        page.wait_for_selector(".state:not(.unknown)")
        yield 1


def _missed(client: Client, seconds: float) -> tuple[int, float]:
    before = client.status()
    time.sleep(seconds)
    after = client.status()
    scans, missed = (after[key] - before[key] for key in ("scans", "missed"))
    return missed, missed / max(scans + missed, 1)


def _watched(client: Client, real: int, alone: float) -> Row:
    ending = threading.Event()
    counts = {_stream: CONSOLES - real, _trends: CONSOLES - real, _exports: 1}
    with ThreadPoolExecutor(sum(counts.values())) as pool:
        futures = [[pool.submit(job, client, ending) for _ in range(count)] for job, count in counts.items()]
        try:
            missed, share = _missed(client, SECONDS)
        finally:
            ending.set()
        _, trends, exports = (sum(future.result() or 0 for future in own) for own in futures)
    status = client.status()
    browser = ", one of them in Chromium on the same machine" * real
    return Row(
        f"double pendulum for {SECONDS} s at 1 kHz, with {CONSOLES} consoles open{browser}, and an export running",
        f"{status['trip'] or status['state']}; {missed} scans missed ({share:.3%}), against {alone:.3%} unwatched; "
        f"{trends} trends and {exports} whole exports served",
        "",
        f"stays up; under {MOST_MISSED:.1%} missed",
        status["state"] == "armed" and share < MOST_MISSED,
    )


def rows() -> Iterator[Row]:
    """Once as in a plant, where the browsers have machines of their own, and once with a real one beside the rig."""
    rig = example_folder("double-pendulum") / "rig.toml"
    for browser in (lambda _: contextlib.nullcontext(0), *[_browser] * bool(shutil.which("chromium"))):
        with tempfile.TemporaryDirectory() as data, running(rig, Path(data), "--emulate") as run:
            _, alone = _missed(run.client, ALONE)
            with browser(run.client) as real:
                row = _watched(run.client, real, alone)
        yield row
