"""The examples on the pages under docs/."""

import re
import shlex

from tests.support.command import hil
from tests.support.outside import ROOT

DOCS = ROOT / "docs"


def fenced(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def commands(*blocks):
    """The words of each command in some blocks. A block that has prompts may also show what is printed."""
    found = []
    for block in blocks:
        lines = re.findall(r"(?m)^\$ (.*)", block) or block.splitlines()
        found += filter(None, (shlex.split(line, comments=True) for line in lines))
    assert found
    return found


def follow(folder, *blocks):
    """Give the commands in order, as a reader would. Returns the folder that they end in."""
    for program, *arguments in commands(*blocks):
        if program == "cd":
            folder /= arguments[0]
        else:
            assert program == "hil"
            hil(*arguments, cwd=folder)
    return folder
