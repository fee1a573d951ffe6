"""The console as an operator meets it: in a browser, against a running emulated rig."""

import csv
import json
import re
import signal

import pytest
from playwright.sync_api import expect
from pymodbus.client import ModbusTcpClient

from drivers.endpoint import parse_endpoint
from hil import Client
from hil.api.tokens import Tokens
from tests.support.command import EXAMPLES, Running, emulating, hil, hil_json
from tests.support.console import LAPTOP, TABLET, VIEWS, Console, chromium
from tests.support.rigs import oven
from tests.support.zones import output, rig_file

pytestmark = pytest.mark.long

BY_HAND = """
inputs.temp.address = "40010"
picture.furnace.zones = [{ value = "temp", setpoint = "target", output = "heat" }]
"""
BROKEN = 0x8000
MARKUP = "<img src=x onerror=document.title='ran'><b id=ran>"
FORMULA = "=1+cmd|' x'!A0"
GOOD_LOOKING = ".reading.good, .pointer, .bar i, .flame, .moving, .part.good, .modes [data-control][aria-pressed=true]"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Plc:
    """A virtual PLC whose reading is a register that a test writes, so that it can break the sensor and mend it."""

    def __init__(self, url):
        self.url = url
        self.sense(1500)

    def sense(self, raw):
        with ModbusTcpClient("127.0.0.1", port=parse_endpoint(self.url).port) as client:
            assert not client.write_register(9, raw).isError()

    def oven(self, folder, changes=""):
        return oven(folder, f'{BY_HAND}devices.plc.url = "{self.url}"\n{changes}')


@pytest.fixture(scope="module")
def plc_url(tmp_path_factory):
    rig = oven(tmp_path_factory.mktemp("plc"), output("sensor", 9, "0", high=655, more=", emulate = 0"))
    with emulating(rig, "--no-watchdog") as (_, urls):
        yield urls["plc"]


@pytest.fixture
def plc(plc_url):
    return Plc(plc_url)


def lines_of(console, pen):
    return console.page.locator(f'[data-pen="{pen}"]')


def test_an_operator_arms_sets_goes_to_manual_meets_a_fault_reads_why_acknowledges_and_resets(browser, plc, tmp_path):
    with Running(plc.oven(tmp_path), tmp_path / "data") as run:
        token = Tokens(run.data).add("ann", "operator")
        with Console(browser, run, token, expected=("409", "422")) as console:
            page, plate = console.page, console.page.locator("[data-loop=loop]")
            expect(console.state).to_have_text("MONITORING")
            assert page.url == f"{console.origin}/"
            assert page.context.cookies() == []
            calm = plate.bounding_box()

            console.press("Arm")
            expect(console.dialog.get_by_role("button", name="Cancel")).to_be_focused()
            page.keyboard.press("Enter")
            expect(console.dialog).to_have_count(0)
            assert run.until()["state"] == "monitoring"
            console.press("Arm")
            console.press("Arm now")
            expect(console.state).to_have_text("ARMED")

            console.enter("Set the setpoint of loop", "5000")
            expect(console.dialog).to_contain_text("5000 is outside the range of target, [0, 1200]")
            for text in ("1,200", ""):
                console.dialog.locator("input").fill(text)
                page.keyboard.press("Enter")
                expect(console.dialog).to_contain_text(f'"{text}" is not a number')
            page.keyboard.press("Escape")
            console.enter("Set the setpoint of loop", "160")
            expect(console.readings("target").last).to_have_text("160.0")

            console.press("Manual")
            expect(plate.locator("header")).to_contain_text("MANUAL")
            console.enter("Set the output of loop", "42")
            expect(console.readings("heat").last).to_have_text("42.0")
            assert run.until()["signals"]["heat"]["value"] == 42
            console.press("Auto")

            plc.sense(BROKEN)
            expect(console.state).to_have_text("TRIPPED")
            expect(console.banner).to_contain_text(run.until()["trip"])
            assert plate.bounding_box() == calm
            console.press("Why?", console.banner)
            expect(console.dialog.locator(".reasons").first).to_contain_text("temp is bad")
            console.press("Close")
            alarms = console.view("Alarms")
            expect(alarms).to_contain_text("NEW")
            console.press("Acknowledge all")
            expect(alarms).not_to_contain_text("NEW")

            plc.sense(1500)
            run.until(lambda status: status["signals"]["temp"]["value"] == 150)
            console.press("Reset")
            expect(console.state).to_have_text("MONITORING")
            plc.sense(13000)
            run.until(lambda status: status["signals"]["temp"]["value"] == 1300)
            console.press("Arm")
            console.press("Arm now")
            expect(console.dialog.locator(".refusal")).to_contain_text("too_hot")
            plc.sense(1500)
            run.until(lambda status: status["signals"]["temp"]["value"] == 150)
            console.press("Arm now")
            expect(console.state).to_have_text("ARMED")

            # Even an open dialog leaves it one press away.
            page.keyboard.press("1")
            console.press("Set the setpoint of loop")
            console.press("Disarm")
            expect(console.state).to_have_text("MONITORING")
            page.keyboard.press("Escape")
            expect(console.view("Events").locator("tr", has_text="200 -> 160")).to_contain_text("ann")


def test_a_bad_sensor_is_never_drawn_as_a_reading_and_leaves_a_gap_in_the_trend(browser, plc, tmp_path):
    with Running(plc.oven(tmp_path), tmp_path / "data") as run, Console(browser, run) as console:
        page = console.page
        expect(console.readings("temp")).to_have_text(["150.0"] * 3)
        expect(page.locator(".pointer")).to_have_count(2)
        plc.sense(BROKEN)
        expect(console.readings("temp")).to_have_text(["BAD"] * 3)
        expect(page.locator(".pointer")).to_have_count(0)
        expect(page.locator(".gap").first).to_be_visible()
        expect(console.view("Wiring").locator(".part.bad", has_text="temp")).to_contain_text("BAD")
        plc.sense(1700)
        run.until(lambda status: status["signals"]["temp"]["value"] == 170)

        # After a reload, the past comes from the record alone.
        console.view("Trends")
        page.reload()
        console.press("30 s")
        expect(page.locator(".strip").first.locator(".gap")).to_have_count(1)
        for line in lines_of(console, "temp").get_attribute("d").split("M")[1:]:
            assert len(set(line.removesuffix("h0").split(",")[1::2])) == 1, "a line joins 150 and 170"

        box = page.locator(".strip").first.bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 20)
        with page.expect_request(re.compile("history")) as zoomed:
            page.mouse.up()
        start, end = map(float, re.search(r"from=([\d.]+)&to=([\d.]+)", zoomed.value.url).groups())
        assert end - start == pytest.approx(12, abs=0.1)
        expect(page.locator(".tools").first).to_contain_text("PAST")


def saved(console, name):
    with console.page.expect_download() as download:
        console.press(name)
    with download.value.path().open() as file:
        return download.value.suggested_filename, list(csv.DictReader(file))


def test_a_trend_is_exported_with_every_scan_of_its_window_and_a_file_for_each_run(browser, plc, tmp_path):
    rig, data = plc.oven(tmp_path), tmp_path / "data"
    first = hil_json("run", rig, "--data", data, "--for", "1 s")
    plc.sense(1700)
    with Running(rig, data) as run, Console(browser, run) as console:
        present = run.until(lambda status: status["time"] > 4)["run"]
        console.view("Trends")
        console.press("Remove heat")
        console.press("Export")
        name, rows = saved(console, f"Save {first['run']}")
        assert (name, len(rows)) == (f"{first['run']}.csv", first["scans"])
        assert list(rows[-1]) == ["time", "temp", "target", "utc"] and float(rows[-1]["temp"]) == 150
        console.press("Close")

        for _ in range(9):
            console.press("Zoom in")
        console.press("Earlier")
        with console.page.expect_request(re.compile("export")) as asked:
            name, rows = saved(console, "Export")
        start, end = map(float, re.search(r"from=([\d.]+)&to=([\d.]+)", asked.value.url).groups())
        assert (name, end - start) == (f"{present}.csv", pytest.approx(2))
        assert rows and all(start <= float(row["time"]) <= end and float(row["temp"]) == 170 for row in rows)

        dense = [entry | {"scans": 10**9} for entry in Client(data).get("/runs")["runs"]]
        console.page.route("**/runs", lambda route: route.fulfill(json={"runs": dense}))
        console.press("Export")
        expect(console.dialog).to_contain_text(f"over 1,000,000 scans. Zoom in, or use hil export {present}")


CASCADE = """
inputs.chamber = { address = "30002", type = "int16", scale = 0.1, unit = "°C" }
blocks.outer = { kind = "pid", pv = "temp", sp = "target", kp = 1.5, ti = "40 s", limits = [20, 400] }
blocks.loop = { pv = "chamber", sp = "outer" }
"""


def test_a_cascade_is_shown_from_its_master_down_and_says_when_it_is_open(browser, tmp_path):
    with (
        Running(oven(tmp_path, CASCADE), tmp_path / "data", "--emulate", "--arm", "--speed", "5") as run,
        Console(browser, run) as console,
    ):
        page = console.page
        expect(page.locator(".faceplate header")).to_have_text(["outerAUTO", "loopCASCADE"])
        expect(page.locator(".strip").first.locator(".pen")).to_have_count(4)
        expect(lines_of(console, "loop.sp")).to_have_class(re.compile("dashed"))
        console.press("Auto", page.locator('[data-loop="loop"]'))
        expect(page.locator(".faceplate header")).to_have_text(["outerTRACKING", "loopAUTO"])
        console.view("Trends")
        assert list(saved(console, "Export")[1][0]) == ["time", "temp", "target", "chamber", "loop.sp", "heat"]


def test_a_stopped_or_killed_service_never_looks_good_and_a_restart_is_followed(browser, plc, tmp_path):
    rig, data = plc.oven(tmp_path), tmp_path / "data"

    def nothing_looks_good():
        expect(console.state).to_have_text("UNKNOWN")
        expect(console.banner).to_contain_text("NO LIVE DATA")
        for name in reversed(VIEWS):
            main = console.view(name)
            assert main.locator(GOOD_LOOKING).count() == 0, name
            assert main.locator(".strip").count() == main.locator(".halted").count()
            assert "answering" not in main.inner_text()
            assert console.page.locator("[data-control]:enabled").all_inner_texts() == ["Disarm"]
        assert set(console.readings("temp").all_inner_texts()) == {"STALE"}

    with Running(rig, data, "--arm") as run, Console(browser, run, expected=["net::ERR"]) as console:
        expect(console.state).to_have_text("ARMED")
        expect(console.view("Wiring").locator(".part.good").first).to_be_visible()
        expect(console.view("Overview").locator(".flame")).to_be_visible()
        run.signal("supervisor", signal.SIGSTOP)
        nothing_looks_good()
        assert "silent" in console.banner.inner_text().lower()
        run.signal("supervisor", signal.SIGKILL)
        expect(console.banner).to_contain_text("is lost")
        nothing_looks_good()
        run.process.wait()

        with Running(rig, data, "--listen", console.origin.removeprefix("http://")) as again:
            expect(console.state).to_have_text("TRIPPED")
            expect(console.readings("temp").first).to_have_text("150.0")
            expect(console.view("System")).to_contain_text(again.until()["run"])
            console.view("Overview")
            expect(lines_of(console, "temp")).to_have_attribute("d", re.compile("M.*M"))
            again.signal("supervisor", signal.SIGKILL)
            nothing_looks_good()


def test_scans_that_stop_under_a_service_that_still_answers_never_look_good(browser, plc, tmp_path):
    rig = plc.oven(tmp_path, 'devices.plc.grace = "5 min"')
    with Running(rig, tmp_path / "data") as run, Console(browser, run) as console:
        expect(console.readings("temp").first).to_have_text("150.0")
        run.signal("scan", signal.SIGSTOP)
        expect(console.banner).to_contain_text("the rig is not scanning")
        assert console.page.locator(GOOD_LOOKING).count() == 0
        run.signal("scan", signal.SIGCONT)
        expect(console.readings("temp").first).to_have_text("150.0")


def test_a_viewer_has_no_controls_until_signed_in_and_loses_them_with_the_token(browser, tmp_path):
    kiln = EXAMPLES / "kiln" / "rig.toml"
    with Running(kiln, tmp_path, "--emulate", "--arm", "--speed", "20") as run:
        token = Tokens(tmp_path).add("ann", "operator")
        with Console(browser, run, None, expected=["401"]) as console:
            page, controls = console.page, console.page.locator("[data-control]")
            expect(console.state).to_have_text("ARMED")
            for name in VIEWS:
                console.view(name)
                assert controls.count() == 0
            console.enter("Sign in", "wrong")
            expect(console.dialog).to_contain_text("the token is wrong")
            console.dialog.locator("input").fill(f" {token} ")
            page.keyboard.press("Enter")

            program = console.view("Tiers").locator(".card", has_text="Program bisque")
            console.press("Start", program)
            console.press("Start now")
            expect(program).to_contain_text("ramp in segment 1 of 3")
            console.press("Skip", program)
            console.press("Skip now")
            console.press("Hold", program)
            expect(program).to_contain_text(re.compile("HELD.*segment 2 of 3.*skipped"))
            expect(console.view("Setpoints")).to_contain_text("held by program bisque")
            assert page.locator("main [data-control]").count() == 0

            Tokens(tmp_path).remove("ann")
            expect(console.dialog).to_contain_text("has been removed")
            expect(controls).to_have_count(0)


def test_it_follows_an_edit_a_shadow_and_an_apply(browser, tmp_path):
    rig, data = oven(tmp_path), tmp_path / "data"
    with Running(rig, data, "--emulate", "--arm", "--speed", "10") as run, Console(browser, run) as console:
        system = console.view("System")
        expect(system).to_contain_text("is what runs")
        oven(tmp_path, 'blocks.loop.sp = "target + trim"\nsetpoints.trim = { value = 3, unit = "K" }')
        expect(system).to_contain_text("NOT APPLIED")
        expect(console.page.locator(".top")).to_contain_text("file not applied")
        hil("apply", rig, "--shadow", "--data", data)
        expect(system.locator(".card", has_text="Shadow asks").locator("tbody .reading.good")).to_have_count(4)
        expect(console.view("Wiring").locator(".part")).to_have_count(5)
        hil("apply", rig, "--data", data)
        expect(console.page.locator(".part")).to_have_count(6)
        expect(console.view("System")).to_contain_text("version 2, applied by owner")
        console.view("Setpoints")
        console.enter("Set trim", "-4")
        run.until(lambda status: status["signals"]["trim"]["value"] == -4)
        hil("rollback", "--data", data)
        expect(console.readings("trim")).to_have_count(0)


def test_names_units_and_messages_stay_text_in_the_page_the_report_and_the_csv(browser, plc, tmp_path):
    text, formula = json.dumps(MARKUP), json.dumps(FORMULA)
    tag = f'device = {text}, type = "int16", unit = {text}, description = {text}'
    (rig := tmp_path / "rig.toml").write_text(f"""
        rig = {{ name = "a{MARKUP}", period = "100 ms" }}
        devices.{text} = {{ url = "{plc.url}", heartbeat = "40100" }}
        inputs.constructor = {{ {tag}, address = "40010", scale = 0.1 }}
        setpoints.toString = {{ value = 200, unit = {text}, description = {text} }}
        blocks.valueOf = {{ kind = "pid", pv = "constructor", sp = "toString", kp = 1, ti = "1 min" }}
        outputs.heat = {{ {tag}, address = "40001", range = [0, 100], safe = 0, source = "valueOf" }}
        interlocks.{formula} = {{ when = "constructor > 900", description = {text} }}
        alarms.warm = {{ when = "constructor > 100", description = {text} }}
        rules.hot = {{ when = "constructor > 100", description = {text}, alarm = {formula} }}
        programs.bake = {{ setpoint = "toString", ending = "hold", description = {text}, segments = [{{ to = 9, time = "1 h", description = {text} }}] }}
        picture.furnace.zones = [{{ name = {text}, value = "constructor", output = "heat" }}]
    """)  # noqa: E501
    with Running(rig, tmp_path / "data", "--arm") as run:
        with Console(browser, run) as console:
            page = console.page
            expect(console.state).to_have_text("ARMED")
            console.press("Shelve", console.view("Alarms").locator("tr", has_text="warm"))
            console.dialog.get_by_label("Reason").fill(MARKUP)
            console.press("Shelve", console.dialog)
            expect(page.locator(".card", has_text="Returns in")).to_contain_text(MARKUP)
            console.press("Unshelve")
            plc.sense(10000)
            expect(console.banner).to_contain_text(FORMULA)
            for name in VIEWS:
                expect(console.view(name)).to_contain_text(MARKUP)
                assert page.locator("img, #ran").count() == 0
            console.press("Why?", console.banner)
            expect(console.dialog).to_contain_text(MARKUP)
            assert (page.locator("img, #ran").count(), page.title()) == (0, f"a{MARKUP}: tripped")
        run.stop(1)

    report = browser.new_page(offline=True)
    report.goto(f"file://{hil_json('report', 'last', '--data', run.data)['report']}")
    report.wait_for_selector(".scatterlayer .js-line", state="attached")
    assert MARKUP in report.inner_text("body")
    assert report.locator(".ytitle").first.text_content() == MARKUP
    assert (report.locator("img, #ran").count(), report.title().partition(":")[0]) == (0, f"a{MARKUP}")
    report.close()
    hil("export", "last", "--data", run.data, "--events", tmp_path / "events.csv")
    with (tmp_path / "events.csv").open(encoding="utf-8-sig") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(FORMULA in cell for cell in cells) and any(MARKUP in cell for cell in cells)
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []


@pytest.mark.parametrize("example, drawn", [("reheating-furnace", ".flame"), ("pendulum", ".pole")])
def test_every_view_of_an_example_fits_a_laptop_and_a_tablet_with_controls_for_a_finger(
    browser, tmp_path, example, drawn
):
    speed = "20" if example == "reheating-furnace" else "0.99"
    with (
        Running(EXAMPLES / example / "rig.toml", tmp_path, "--emulate", "--arm", "--speed", speed) as run,
        Console(browser, run) as console,
    ):
        page = console.page
        expect(page.locator(drawn).first).to_be_attached()
        if example == "reheating-furnace":
            console.press("Plan produce", console.view("Tiers"))
            console.dialog.get_by_label("rate").fill("75")
            console.press("Show the plan")
            expect(console.dialog).to_contain_text("heat_heat1")
            assert run.until()["tiers"]["tasks"]["task"] is None
            console.press("Give the task")
        expect(console.view("Tiers").locator(".lane span").first).to_be_attached()
        for size in (LAPTOP, TABLET):
            page.set_viewport_size(size)
            for name in VIEWS:
                console.view(name)
                assert page.evaluate(OVERFLOWING) == [], name
                assert page.evaluate(TOO_SMALL) == [], name


OVERFLOWING = """[...document.querySelectorAll("html, .top, nav, main, .card, .faceplate")]
    .filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.className || part.tagName)"""
TOO_SMALL = """[...document.querySelectorAll("button, .button, input, nav a")]
    .filter((part) => Math.min(part.offsetWidth, part.offsetHeight) < 44).map((part) => part.textContent)"""


def test_one_loop_of_a_thousand_is_found_and_steered_on_a_page_that_stays_small(browser, tmp_path):
    loop = """
        inputs.t{n} = {{ address = "{address}", type = "int16", unit = "°C", range = [0, 900], emulate = 150 }}
        setpoints.aim{n} = {{ value = 160, unit = "°C" }}
        blocks.loop{n} = {{ kind = "pid", pv = "t{n}", sp = "aim{n}", kp = 1, ti = "10 min" }}
    """
    text = "".join(
        loop.format(n=n, address=30001 + n) + output(f"u{n}", 200 + n, f"loop{n}", more=", emulate = 0")
        for n in range(1000)
    )
    with Running(rig_file(tmp_path, text), tmp_path / "data", "--emulate") as run, Console(browser, run) as console:
        page = console.page
        expect(console.state).to_have_text("MONITORING")
        for name in VIEWS:
            console.view(name)
            assert page.locator("*").count() < 2000
        console.view("Loops").get_by_label("Find loops").fill("loop987")
        expect(page.locator(".faceplate")).to_have_count(1)
        console.press("Manual")
        page.get_by_label("Find loops").fill("")
        console.press("Abnormal only")
        expect(page.locator(".faceplate header")).to_have_text(["loop987MANUAL"])
