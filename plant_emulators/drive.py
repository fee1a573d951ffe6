"""Makes any plant answer an output more strongly or later than its model does."""

from controllers.execution.block import Block, Fields, Fixed, Memory, State
from controllers.execution.delay_line import delay_line, emerging, push


class Settings(Block):
    gain: float
    delay: float

    def memory(self, period: float) -> Memory:
        return {"input": Fixed(0), "rest": State(), "age": State(), **delay_line(self.delay, period)}


def step(b: Fields, dt: float) -> None:
    # The output's starting value is known only on the second step, since a plant's first may preset it.
    if b.age < 2:
        b.rest, b.age = b.input, b.age + 1
    push(b, b.input - b.rest)
    b.out = b.rest + b.gain * emerging(b)
