from tests.support.rigs import simulate, step

RULE = 'setpoints.target.track = "temp"\nrules.gentle = { when = "temp < 900", set.target = 150 }\n'


def test_a_setpoint_that_tracks_is_taken_again_on_rearming_and_nobody_is_said_to_have_overruled_the_rule(tmp_path):
    run = simulate(tmp_path, "4 s", RULE, step(1, command="disarm") + step(3, command="arm"))
    assert run.at("target", 0.5) == run["target"][-1] == 150
    assert (run["target"][10:30] < 100).all()
    assert run.panel.tiers.status()["rules"]["held"] == [{"name": "target", "by": "set", "rule": "gentle"}]
