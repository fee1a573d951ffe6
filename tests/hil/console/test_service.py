"""What the service gives the console, and how a user gets there."""

import http.client
import re
from pathlib import Path

import pytest

from hil import Client
from hil.api.routes.console import PAGE
from hil.console.layout import layout_of
from hil.console.wiring import wiring_of
from hil.errors import Mistake
from hil.rig.rig import Rig
from tests.support.command import EXAMPLES, Running, hil, hil_json, until
from tests.support.rigs import oven


def test_a_run_serves_its_console_and_only_hil_console_shows_the_token(tmp_path, monkeypatch):
    with Running(oven(tmp_path), tmp_path / "data", "--emulate") as run:
        status, client = run.until(), Client(run.data)
        connection = http.client.HTTPConnection(client.url.removeprefix("http://"))

        def get(path):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.headers.get_content_type(), response.read()

        assert get("/") == (200, "text/html", (PAGE / "index.html").read_bytes())
        assert get("/console/main.js")[:2] == (200, "text/javascript")
        assert get("/console/layout.py")[0] == 404
        connection.close()
        layout = client.get("/layout")
        assert (layout["run"], layout["version"]) == (status["run"], 1)
        assert [part["id"] for part in client.get("/wiring")["parts"]][:2] == ["temp", "target"]

        url, opened = f"{client.url}/#token={client.token}", tmp_path / "opened"
        (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
        browser.chmod(0o700)
        monkeypatch.setenv("BROWSER", str(browser))
        assert hil_json("console", "--data", run.data) == {"url": url, "name": "owner", "role": "engineer"}
        assert hil("console", "--data", run.data).stdout == f"{url}\n"
        pointer = Path(until(opened.read_text).strip().removeprefix("file://"))
        assert pointer.read_text().endswith(f'url={url}">')
        assert pointer.stat().st_mode & 0o077 == 0
        assert f"console and API at {client.url}" in run.log
        assert client.token not in run.log


def test_the_page_makes_no_markup_from_text_and_names_no_other_site():
    for path in PAGE.iterdir():
        text = path.read_text().replace("http://www.w3.org/2000/svg", "")
        assert not re.findall(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(|https?://", text), path


def test_the_layout_has_the_limits_of_plain_alarms_and_interlocks_and_guesses_no_other(tmp_path):
    signals = layout_of(Rig.load(EXAMPLES / "reheating-furnace" / "rig.toml"))["signals"]
    assert signals["heat1_temp"]["limits"] == [{"above": 1380}]
    assert signals["heat1_temp"]["alarms"] == ["heat1_off_target"]
    assert signals["discharge_temp"]["limits"] == [{"below": 1170}]
    rig = oven(tmp_path, 'interlocks.too_hot.when = "min(temp, target) > 900"\ninterlocks.b.when = "temp + 1 > 990"')
    assert "limits" not in layout_of(Rig.load(rig))["signals"]["temp"]


def test_the_wiring_joins_each_part_to_what_it_reads(tmp_path):
    rig = oven(tmp_path, 'interlocks.heat.when = "loop.out > 200"\nrules.warm.when = "temp > 100"')
    assert {part["id"]: (part["kind"], part["reads"]) for part in wiring_of(Rig.load(rig))} == {
        "temp": ("input", []),
        "target": ("setpoint", []),
        "loop": ("pid", ["temp", "target"]),
        "warm": ("fact", ["temp"]),
        "heat": ("output", ["loop"]),
        "interlock too_hot": ("interlock", ["temp"]),
        "interlock heat": ("interlock", ["loop"]),
    }


def test_a_picture_changes_nothing_in_the_scan(tmp_path):
    plain = Rig.load(oven(tmp_path)).program
    drawn = Rig.load(oven(tmp_path, 'picture.furnace.zones = [{ value = "temp" }]')).program
    assert (drawn.columns, len(drawn.values)) == (plain.columns, len(plain.values))


@pytest.mark.parametrize(
    "text, message",
    [
        ('furnace.zones = [{ value = "tmep" }]', "furnace.zones.0.value: there is no signal 'tmep'. Did you mean"),
        ('furnace.zones = [{ value = "temp", fuel = "heat" }]', "furnace.zones.0.fuel: unknown key"),
        ('furnace.zones = [{ value = "temp" }]\nunits.lop = "%"', "units: there is no signal 'lop'"),
        ("furnace.zones = []", "furnace.zones: "),
        ('readings = ["temp"]', "write either [picture.furnace] or [picture.cart]"),
        ('cart = { position = "temp", track = [1, -1] }', "cart.track: "),
        ('cart = { position = "temp" }', "cart.track: missing"),
    ],
)
def test_a_wrong_picture_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(Mistake) as refusal:
        Rig.load(oven(tmp_path, f"[picture]\n{text}"))
    [found] = refusal.value.messages
    assert found.startswith("rig.toml, [picture]") and message in found
