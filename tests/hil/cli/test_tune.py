import json
import signal
import socket
import subprocess
import sys

import pytest

from hil.errors import Mistake
from tests.support.command import HIL, PATIENCE, hil, hil_json, started, until
from tests.support.in_process import command
from tests.support.manual import fenced, follow
from tests.support.rigs import scenario_file, step
from tests.support.tuning import short_oven

QUICK = ("--budget", 160)
SLOW = ("--seed", 5, "--budget", 480)
NO_STALL = "[tune]\nstall = 1000\n"


def found(result):
    return {key: result[key] for key in ("settings", "after", "evaluations")}


def test_with_no_options_it_tunes_the_pid_into_a_new_file_and_draws_it(tmp_path):
    scenario = short_oven(tmp_path)
    original = (tmp_path / "rig.toml").read_text()
    result = hil_json("tune", "scenario.toml", cwd=tmp_path)
    assert list(result["settings"]) == ["loop.kp", "loop.ti", "loop.td"]
    assert result["after"]["cost"] < 0.7 * result["before"]["cost"]
    assert (result["after"]["ms"]["loop"] <= 1.7, len(result["after"]["cases"])) == (True, 3)
    assert (result["rig"], (tmp_path / "rig.toml").read_text()) == ("rig-tuned.toml", original)
    assert all(f'"temp, {when}"' in (tmp_path / result["plot"]).read_text() for when in ("before", "after"))
    assert command("sim", scenario, "--rig", tmp_path / "rig-tuned.toml")["passed"]
    with pytest.raises(Mistake, match="exists, and a rig may be using it"):
        command("tune", scenario)
    with pytest.raises(Mistake, match="one of the files that are read"):
        command("tune", scenario, "--out", tmp_path / "oven.toml", "--force")


def test_it_says_so_when_a_pi_becomes_a_pid(tmp_path):
    result = command("tune", short_oven(tmp_path, "emulator.noise = 0"), "--nominal", *QUICK)
    assert result["settings"]["loop.td"]["after"] > 0
    assert "loop now has derivative action" in result["notes"][0]


def test_in_place_keeps_the_comments_and_a_backup(tmp_path):
    scenario = short_oven(tmp_path, "[blocks.loop]\nkp = 2.0  # from the maker\n")
    original = (tmp_path / "rig.toml").read_text()
    result = command("tune", scenario, "--in-place", *QUICK)
    assert (tmp_path / result["backup"]).read_text() == original
    assert f"kp = {result['settings']['loop.kp']['after']}  # from the maker" in (tmp_path / "rig.toml").read_text()
    assert command("tune", scenario, "--budget", 1)["before"]["cost"] == result["after"]["cost"]


def test_a_result_that_fails_exits_1_and_never_goes_in_place(tmp_path):
    scenario = short_oven(tmp_path, text='[[expect]]\neventually = "temp > 1000"')
    original = (tmp_path / "rig.toml").read_text()
    result = command("tune", scenario, "--in-place", *QUICK)
    assert (result["status"], result["backup"], (tmp_path / "rig.toml").read_text()) == (1, None, original)
    assert "eventually temp > 1000" in result["failures"][0]


def test_a_plan_in_its_own_file_weighs_several_scenarios(tmp_path):
    short_oven(tmp_path).rename(tmp_path / "up.toml")
    scenario_file(tmp_path, "4 min", step(100, plant="door = 1") + '[tune]\nweight = 3\nfrom = "90 s"')
    (plan := tmp_path / "tune.toml").write_text("""
        [tune]
        scenarios = ["up.toml", "scenario.toml"]
        settings.loop.kp = [1, 9]
        gain = 1
        delay = 0
        cost = [{ iae = "target - temp" }, { travel = "heat", weight = 0.1, until = "3 min" }]
    """)
    after = command("tune", plan, *QUICK)["after"]
    up, door = (iae + 0.1 * travel for iae, travel in (case["measures"].values() for case in after["cases"]))
    assert after["cost"] == pytest.approx(up + 3 * door)


def test_a_search_that_is_resumed_ends_as_one_that_ran_through_and_threads_change_nothing(tmp_path):
    scenario = short_oven(tmp_path)
    whole = command("tune", scenario, *QUICK, "--threads", 1, "--out", tmp_path / "whole.toml")
    command("tune", scenario, "--budget", 64, "--threads", 3)
    with pytest.raises(Mistake, match="Give --resume"):
        command("tune", scenario)
    with pytest.raises(Mistake, match="have changed since"):
        command("tune", scenario, "--resume", "--cost", "itae")
    assert found(command("tune", scenario, *QUICK, "--resume", "--threads", 2)) == found(whole)
    assert found(command("tune", scenario, *QUICK, "--force", "--seed", 1)) != found(whole)


@pytest.mark.long
def test_ctrl_c_keeps_the_best_so_far(tmp_path):
    scenario = short_oven(tmp_path, text=NO_STALL + "restarts = 1000")
    with started(
        *HIL, "tune", scenario, "--json", "--budget", 10**9, "--nominal", "--ms", "inf", stdout=subprocess.PIPE
    ) as process:
        until((tmp_path / "rig-tuned.search.json").exists)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (result["stopped"], result["improved"], process.returncode) == ("interrupt", True, 0)
    options = "--nominal", "--ms", "inf", "--budget", result["evaluations"] + 160
    whole = command("tune", scenario, *options, "--out", tmp_path / "whole.toml")
    assert found(command("tune", scenario, *options, "--resume")) == found(whole)


@pytest.mark.long
def test_a_seed_gives_the_same_on_one_thread_two_threads_and_two_dask_workers_even_if_one_is_killed(tmp_path):
    from distributed import Client

    scenario = short_oven(tmp_path, text=NO_STALL)
    alone = found(command("tune", scenario, *SLOW, "--threads", 1, "--out", tmp_path / "1.toml"))
    assert found(command("tune", scenario, *SLOW, "--threads", 2, "--out", tmp_path / "2.toml")) == alone
    dask, file = (sys.executable, "-P", "-m", "dask"), tmp_path / "scheduler.json"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file
    working = (*dask, "worker", *local, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
    with started(*dask, "scheduler", *local, "--port", 0), started(*working) as victim, started(*working):
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=PATIENCE)
            cluster = "--scheduler", address
            assert found(hil_json("tune", scenario, *SLOW, *cluster, "--out", tmp_path / "3.toml")) == alone
            assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
            assert hil_json("campaign", scenario, "--runs", 12, *cluster) | {"status": 0} == command(
                "campaign", scenario, "--runs", 12
            )
            with started(*HIL, "tune", scenario, *SLOW, *cluster, "--json", stdout=subprocess.PIPE) as tuning:
                until((tmp_path / "rig-tuned.search.json").exists)
                victim.kill()
                assert not (tmp_path / "rig-tuned.toml").exists()
                assert found(json.loads(tuning.communicate(timeout=PATIENCE)[0])) == alone
            assert len(client.nthreads()) == 1


@pytest.mark.long
def test_a_scheduler_that_is_misspelt_or_does_not_answer_is_named(tmp_path):
    scenario = short_oven(tmp_path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "write a host and a port" in hil("tune", scenario, "--scheduler", f"tpc://{address}", status=2).stderr
        assert "no Dask scheduler answers" in hil("tune", scenario, "--scheduler", address, status=1).stderr


@pytest.mark.long
def test_the_commands_of_the_page_run_in_order(tmp_path):
    start, *later = fenced("tuning.md", "console")
    folder = follow(tmp_path, start)
    (folder / "tune.toml").write_text(fenced("tuning.md", "toml")[0])
    follow(folder, *later)
