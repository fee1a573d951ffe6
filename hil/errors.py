"""The two ways in which a command ends with a message instead of a result."""


class Stop(Exception):
    status = 1

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = messages


class Mistake(Stop):
    """A wrong file, call or value."""

    status = 2


class Failure(Stop):
    """The request was sound, but the rig or the machine could not meet it."""


class Forbidden(Failure):
    """It needs a higher role."""
