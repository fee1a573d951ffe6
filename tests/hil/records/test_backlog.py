from hil.records import backlog
from hil.records.record import Event


def test_of_a_flood_of_events_that_cannot_be_written_the_first_and_latest_wait_and_the_rest_are_counted():
    waiting = backlog.Backlog()
    for number in range(30_000):
        waiting.add(Event(number, 0, "note", ""))
    events = waiting.take()
    assert events.pop(backlog.MOST)[2:4] == ("gap", "20000 events from 5000 s to 24999 s were not recorded")
    assert [event.time for event in events] == [*range(5000), *range(25_000, 30_000)]
    assert waiting.take() == []
