import json

from hil.commands.mode import Mode
from hil.runtime.ring import Ring
from hil.runtime.status import Status
from hil.runtime.upstairs import Upstairs
from tests.support.command import EXAMPLES
from tests.support.rigs import Simulated


class Sent(list):
    def send(self, **message):
        self.append(json.loads(json.dumps(message)))


def test_only_the_loop_that_has_changed_goes_up_and_the_supervisor_still_knows_them_all(tmp_path):
    (tmp_path / "s.toml").write_text(f'rig = "{EXAMPLES}/shared-limit/rig.toml"\nduration = "5 s"')
    panel, sent = Simulated(tmp_path / "s.toml").panel, Sent()
    upstairs, name = Upstairs(panel, sent, False), next(iter(panel.tiers.status()["loops"]))
    upstairs.restore({"setpoints": {}, "learned": {}, "desks": {}}, 0.0)
    panel.tiers.changed = True
    upstairs.publish(keep=True)
    panel.obey(Mode(loop=name, mode="manual"))
    upstairs.publish(keep=True)
    upstairs.publish(keep=True)
    status = Status(panel.rig, "run", "live", ring := Ring(1, 1.0))
    ring.close()
    for tiers in (news := [message["tiers"] for message in sent if "tiers" in message]):
        status.hear(*tiers)
    assert "loops" not in news[1][1] and list(news[1][2]["loops"]) == [name]
    assert status.tiers == json.loads(json.dumps(panel.tiers.status()))
    assert len(status.tiers["loops"]) > 1 and status.tiers["loops"][name]["mode"] == "manual"
    kept = [message["kept"]["desks"] for message in sent if "kept" in message]
    assert [set(desks) for desks in kept] == [{"alarms", "loops"}, {"loops"}, set()]
    assert kept[1]["loops"][name]["mode"] == "manual"
