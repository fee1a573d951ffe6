"""The reheating furnace's four controllers, on the suite and on the cases that none was tuned on."""

from collections.abc import Iterator

from tests.support.furnace import scores, total

CONTROLLERS = ("pi.toml", "pi_tuned.toml", "neuro_fuzzy.toml", "rig.toml")
BASELINE = CONTROLLERS[0]


def summary() -> Iterator[str]:
    """The first table of docs/furnace.md."""
    yield "| controller | worst error, °C | IAE, °C min | against PI | travel against PI | unseen IAE against PI |"
    yield "|---|---|---|---|---|---|"
    baseline = total(BASELINE)
    for rig in CONTROLLERS:
        worst, iae, travel = total(rig)
        shares = iae / baseline.iae, travel / baseline.travel, total(rig, "unseen").iae / total(BASELINE, "unseen").iae
        yield f"| `{rig}` | {worst:.1f} | {iae:.0f} | " + " | ".join(f"{share:.2f}" for share in shares) + " |"


def cases(folder: str) -> Iterator[str]:
    """The worst error and the IAE of each case."""
    yield f"| `{folder}/` | " + " | ".join(f"`{rig}`" for rig in CONTROLLERS) + " |"
    yield "|---" * (1 + len(CONTROLLERS)) + "|"
    for case in scores(BASELINE, folder):
        own = [scores(rig, folder)[case] for rig in CONTROLLERS]
        yield f"| {case} | " + " | ".join(f"{score.worst:.1f} / {score.iae:.0f}" for score in own) + " |"


if __name__ == "__main__":
    print(*summary(), "", *cases("suite"), "", *cases("unseen"), sep="\n")
