"""The examples in the README and on the pages under docs/.

Name the page in the call itself. That is how `tests/docs/test_pages.py` finds which examples a test has taken.
"""

import contextlib
import re
import shlex

from hil import Client
from hil.errors import Failure
from tests.support.command import HIL, PATIENCE, hil, started, until
from tests.support.outside import ROOT

DOCS = ROOT / "docs"
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}


def fenced(page, language):
    """Each block of a language, which may be a pattern."""
    return re.findall(rf"(?ms)^ *```(?:{language})\n(.*?)```", PAGES[page].read_text())


def shown(page, words):
    """The one block that has these words."""
    (block,) = (block for block in fenced(page, r"\w+") if words in block)
    return block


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


def printed(folder, block):
    """Give the commands in order, and return what each has printed."""
    return [hil(*arguments, cwd=folder).stdout for _, *arguments in commands(block)]


@contextlib.contextmanager
def in_another_terminal(folder, line):
    """Leave a `hil run` going. Yields a client that has found it as the commands do, with no `--data`."""

    def scanning():
        assert process.poll() is None
        with contextlib.suppress(Failure):
            return (client := Client()).status()["scans"] and client

    ((_, *arguments),) = commands(line)
    with started(*HIL, *arguments, cwd=folder) as process:
        yield until(scanning, "the first scan")
        process.terminate()
        assert process.wait(PATIENCE) == 0
