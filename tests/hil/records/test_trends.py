import tracemalloc

import numpy as np

from hil.records.trends import BUCKETS, thinned


def test_thinning_a_long_run_keeps_a_spike_and_a_bad_scan_in_little_memory():
    def blocks():
        for start in range(0, 2_000_000, 1000):
            time = np.arange(start, start + 1000.0)
            yield np.column_stack([time, np.select([time == 777_777, time == 999_999], [99, np.nan], 1)])

    tracemalloc.start()
    rows = thinned(blocks(), 2_000_000, [0, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(rows) <= 3 * BUCKETS and peak < 2e6
    assert (np.nanmax(rows[:, 1]), np.isnan(rows[:, 1]).sum(), rows[-1, 0]) == (99, 1, 1_999_999)
