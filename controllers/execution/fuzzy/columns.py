"""The columns of the tables that `layout` writes to the arena and the compiled engine reads."""

# `axes`, a row an input: the limits of its value, its levels in `points`, and its rows in `input_sets`.
LOW, HIGH, FIRST_POINT, POINTS, FIRST_SET, SETS = range(6)
# `outputs` has those columns, for `output_sets`, and then these.
FIRST_PARAMETER, END_PARAMETER, FIRST_SAMPLE = range(6, 9)
METHOD, IMPLICATION, AGGREGATION, STEEPNESS, FROM, TO, DEFAULT, HOLD, PER, LEAST, MOST = range(9, 20)

EXACT = -1
"""The METHOD of a centroid that is integrated, not sampled."""

# `input_sets` and `output_sets`. FIRST and COUNT place a set in `parameters`, or a formula in `operations`.
SHAPE, FIRST, COUNT, HEIGHT, HEDGES = range(5)
HEDGE_BASE = 8
"""HEDGES has a digit for each hedge, and the lowest acts first."""

# `nodes`: the degrees that follow from others. A KIND is one of these three, or a hedge.
KIND, LEFT, RIGHT = range(3)
BOTH, EITHER, GIVEN = -1, -2, -3
"""The LEFT of a GIVEN degree is its place in `parameters`."""

# `tree`: the premises, depth first. SKIP is the row to go on from when a clause's degree is zero.
DEGREE, SKIP, DEPTH, RULE = range(4)
