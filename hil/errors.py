"""The two ways in which a command ends with a message instead of a result."""

import contextlib
from collections.abc import Iterator


class Stop(Exception):
    status = 1

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = messages

    @property
    def line(self) -> str:
        """For an event."""
        return "; ".join([*(text.removesuffix(".") for text in self.messages[:-1]), *self.messages[-1:]])


class Mistake(Stop):
    """A wrong file, call or value."""

    status = 2


class Failure(Stop):
    """The request was sound, but the rig or the machine could not meet it."""


class Forbidden(Failure):
    """It needs a higher role."""


@contextlib.contextmanager
def contained(what: str) -> Iterator[None]:
    """For work that the scan must outlive: a fault of its own becomes a Failure, which says `what` came of it."""
    try:
        yield
    except Stop:
        raise
    except Exception as error:
        raise Failure(f"{what}: {error!r}") from error
