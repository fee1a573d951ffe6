"""Outcomes as JUnit XML, which CI servers show."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from hil.files import write_text
from hil.testing.case import Outcome

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, outcomes: Sequence[Outcome]) -> None:
    counts = Counter(outcome.verdict for outcome in outcomes)
    totals = {
        "tests": str(len(outcomes)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="hil", skipped=str(counts["skipped"]))
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="hil", name=outcome.name, time=f"{outcome.seconds:.3f}"
        )
        if element := _ELEMENTS.get(outcome.verdict):
            ElementTree.SubElement(case, element, message=outcome.problems[0]).text = outcome.explanation
        if outcome.report:
            # Jenkins and GitLab attach a file that is named in this way.
            ElementTree.SubElement(case, "system-out").text = f"[[ATTACHMENT|{outcome.report}]]"
    ElementTree.indent(root)
    text = _NOT_XML.sub("?", ElementTree.tostring(root, "unicode"))
    write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')
