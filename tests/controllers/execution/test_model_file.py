import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.execution.model_file import read_model
from controllers.execution.networks.kohonen import Map
from controllers.execution.networks.model import Network
from tests.support.command import EXAMPLES

TEXT = (EXAMPLES / "heat-exchanger" / "plant.json").read_text()


def changed(**keys):
    return json.dumps({key: value for key, value in (json.loads(TEXT) | keys).items() if value is not None})


def test_a_model_is_written_as_it_was_read():
    assert read_model(TEXT, "a.json", Network).text() == TEXT


@pytest.mark.parametrize(
    "text",
    [TEXT.replace("\n", "\r\n"), json.dumps(json.loads(TEXT), sort_keys=True), TEXT.replace('time": 1.0', 'time": 1')],
)
def test_an_editors_layout_does_not_matter(text):
    assert text != TEXT
    assert read_model(text, "a.json", Network) == read_model(TEXT, "a.json", Network)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(format=2, layers="something new"), "has format 2, and this hil reads 1. Upgrade hil"),
        (changed(sample_time=2.0), "has changed since it was trained"),
        (changed(layers=[[[1.0, 2.0]]], checksum=None), "each neuron of layer 1 needs 9 numbers"),
        (changed(sample_time=float("nan")), "damaged: sample_time"),
        (changed(sample_time=None, checksum=None), "it has memory, and no sample_time"),
        (TEXT[:-200], "damaged or cut short"),
        ("", "not a model file"),
        ("cos\nsystem\n.", "not a model file"),
        ('{"a": 1}', "no format and kind"),
        ("[" * 100_000, "not a model file"),
    ],
    ids=lambda text: text[:20],
)
def test_a_newer_or_damaged_file_is_refused_with_the_cause(text, message):
    with pytest.raises(ValueError, match=f"^a.json .*{message}"):
        read_model(text, "a.json", Network)


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="kind 'network', and 'map' is needed"):
        read_model(TEXT, "a.json", Map)


def test_a_file_that_was_edited_on_purpose_is_read_without_its_checksum():
    assert read_model(changed(sample_time=2.0, checksum=None), "a.json", Network).sample_time == 2


@given(st.integers(0, len(TEXT) - 1), st.sampled_from(["", "7", "-", "e", "[", '"', ","]))
def test_no_slip_of_one_character_gives_another_model(at, typed):
    try:
        model = read_model(TEXT[:at] + typed + TEXT[at + 1 :], "a.json", Network)
    except ValueError as refusal:
        assert str(refusal).startswith("a.json")
    else:
        assert model.text() == TEXT
