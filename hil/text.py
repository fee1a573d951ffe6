"""Numbers and others' text, where they are shown."""


def printable(text: str) -> str:
    """On one line, with nothing left in it that would steer a terminal or end a comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def with_unit(value: float, unit: str) -> str:
    return f"{value:g} {unit}".strip()
