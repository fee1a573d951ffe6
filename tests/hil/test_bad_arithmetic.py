import pytest

from tests.support.rigs import simulate

BLOCK = 'outputs.heat.source = "1 + a"\nblocks.a = { kind = "lag", input = "b", time_constant = "1 s" }\n'


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("temp / (target - 200)", "divides by zero"),
        ("sqrt(-temp) if armed else log(-temp)", "takes the logarithm of a negative number"),
        ("log(target - 200)", "takes the logarithm of zero"),
        ("(-temp) ** 0.5", "takes the fractional power of a negative number"),
        ("max(exp(1000 * temp), 0)", "overflows"),
        ("sample(temp, temp > 900)", "has no good sample yet"),
        ("previous(sqrt(-temp))", "reads a value that was bad in the scan before"),
    ],
)
def test_a_refusal_to_arm_names_the_block_and_what_it_does(tmp_path, value, reason):
    run = simulate(tmp_path, "1 s", BLOCK + f'blocks.b = {{ kind = "expression", value = "{value}" }}')
    [verdict] = run.simulation.verdicts()
    assert verdict.detail.endswith(f"though its inputs are good: `value` of the block b {reason}")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ('outputs.heat.source = "sqrt(1 - time)"', "it takes the square root of a negative number"),
        ('interlocks.too_hot.when = "1 / max(1 - time, 0) < 0"', "it divides by zero"),
        ('outputs.heat.source = "1 + previous(sqrt(abs(time - 2.55) - 1.5))"', "it reads a value that was bad in"),
        ('blocks.loop.sp = "1e307 if time > 1 else 0"\nblocks.loop.kp = 1e9', "the block loop gives none."),
    ],
)
def test_a_trip_names_the_arithmetic_or_the_block(tmp_path, change, cause):
    [trip] = simulate(tmp_path, "6 s", change).trips
    assert f"though its inputs are good: {cause}" in trip.cause
