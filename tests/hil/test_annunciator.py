import json

from hil.annunciator import Alarm, Annunciator


def test_a_restart_keeps_shelves_less_the_outage_and_what_nobody_has_seen():
    before, after, swapped = (Annunciator(lambda *_: None, lambda now=now: now) for now in (100.0, 0.0, 100.0))
    before.show("desk", {"seen": "a", "unseen": Alarm("b", "low")})
    before.acknowledge(["seen"])
    before.shelve("long", 600)
    before.shelve("short", 30)
    kept = json.loads(json.dumps(before.kept()))
    after.restore(kept, 60.0)
    assert after.shelves == {"long": (540, "")}
    assert [(row["name"], row["state"], row["since"]) for row in after.listing()] == [("unseen", "returned", None)]
    swapped.restore(kept, None)
    assert swapped.listing() == before.listing()


def test_two_owners_may_use_one_name_and_a_rise_in_priority_is_announced_again():
    annunciator = Annunciator(lambda *_: None, lambda: 0.0)
    annunciator.show("rules", {"hot": Alarm("a", "low")})
    annunciator.show("tasks", {"hot": "b"})
    assert annunciator.acknowledge(["hot", "tasks hot"]) == ["hot", "tasks hot"]
    annunciator.show("rules", {"hot": Alarm("c", "high")})
    annunciator.show("tasks", {})
    assert [(row["text"], row["state"]) for row in annunciator.listing()] == [("c", "unacknowledged")]
