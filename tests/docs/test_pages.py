"""The pages hold together, and none has an example that no test takes."""

import ast
import re

import pytest

from hil.reference import reference
from tests.support.manual import DOCS, PAGES, fenced, shown
from tests.support.outside import ROOT

RUNNABLE = "sh|console|toml|python"
CANNOT_BE_RUN = {
    ("deploying.md", "systemctl enable"): "it needs root, and systemd as the first process",
    ("api.md", "ADDRESS:8443"): "it listens on the plant's network, and tests keep to loopback",
}


def test_the_reference_is_that_of_todays_models():
    assert (DOCS / "reference.md").read_text() == reference(), "run `make docs`"
    assert [line for line in reference().splitlines() if line.endswith("|  |")] == [], "a key has no description"


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("name", PAGES)
def test_each_link_leads_somewhere_and_the_readme_lists_each_page(name):
    page = PAGES[name]
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    assert name == "README.md" or f"(docs/{name})" in PAGES["README.md"].read_text()


def taken(node):
    """Each page and block that some code takes by a call of `fenced` or `shown`. An index takes only what it picks."""
    call = node.value if isinstance(node, ast.Subscript) else node
    match call:
        case ast.Call(func=ast.Name(id="fenced" | "shown"), args=[ast.Constant(value=page), ast.Constant()]):
            found = eval(ast.unparse(node), {"fenced": fenced, "shown": shown})
            yield from ((page, block) for block in ([found] if isinstance(found, str) else found))
        case _:
            for child in ast.iter_child_nodes(node):
                yield from taken(child)


def test_each_example_is_run_by_a_test_or_cannot_be():
    sources = [text for path in (ROOT / "tests").rglob("*.py") if "support.manual" in (text := path.read_text())]
    run = {example for text in sources for example in taken(ast.parse(text))}
    excused = {(page, shown(page, words)) for page, words in CANNOT_BE_RUN}
    examples = {(page, block) for page in PAGES for block in fenced(page, RUNNABLE)}
    assert sorted(examples - run - excused) == []
    assert run & excused == set()


@pytest.mark.parametrize("name", PAGES)
def test_no_command_hides_from_that_in_a_block_of_another_kind(name):
    rest = re.sub(rf"(?s)```({RUNNABLE})\n.*?```", "", PAGES[name].read_text())
    assert set(re.findall(r"```(\w+)", rest)) <= {"text"}
    blocks = re.findall(r"(?s)```\w*\n(.*?)```", rest) + re.findall(r"\n\n {4}(.*)", rest)
    assert [block for block in blocks if re.match(r"(\$ )?(hil|make) ", block)] == []
