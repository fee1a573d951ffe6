import os

from hil.rig.rig import Rig
from hil.runtime.ring import Ring
from tests.support.rigs import oven


def test_a_full_ring_keeps_what_is_unrecorded_and_still_shows_the_newest_scan():
    ring = Ring(columns=1, period=0.1)
    for scan in range(130):
        ring.rows[row := ring.free_row()] = scan
        ring.filled(row)
    assert (ring.waiting().ravel().tolist(), ring.newest()[0]) == (list(range(100)), 129)
    ring.take(100)
    ring.rows[row := ring.free_row()] = 130
    ring.filled(row)
    assert ring.waiting().ravel().tolist() == [130]
    ring.close()


def test_the_ring_of_an_earlier_version_gives_all_its_memory_back(tmp_path):
    first = Ring.of(rig := Rig.load(oven(tmp_path)))
    before = os.fstat(first.descriptor).st_blocks
    first.after(rig, first.end).release()
    assert os.fstat(first.descriptor).st_blocks == before
    first.close()
