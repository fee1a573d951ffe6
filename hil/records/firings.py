"""What became of each program that a run had under way, from its events, which outlive a crash."""

from collections.abc import Iterable

UNFINISHED = "unfinished"


def firings(texts: Iterable[str]) -> list[dict[str, str]]:
    """One is complete only if an event says so."""
    found: list[dict[str, str]] = []
    under_way: dict[str, dict[str, str]] = {}
    for text in texts:
        head, _, detail = text.partition(": ")
        name, _, word = head.partition(" ")
        if name not in under_way:
            found.append(under_way.setdefault(name, {"program": name, "outcome": UNFINISHED}))
        under_way[name]["detail"] = f"{word}: {detail}"
        if word in ("complete", "aborted"):
            under_way.pop(name).update(outcome=word, detail=detail)
    return found
