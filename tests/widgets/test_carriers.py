"""The tables of variants say who has each one, however many the samples are."""

import json

import pytest

from gpfdask.formats.structural_alleles import parse_allele
from gpfdask_widgets.calls import Call
from gpfdask_widgets.events import Event
from gpfdask_widgets.figures.structural import events_table
from gpfdask_widgets.figures.variants import calls_table


@pytest.mark.parametrize("count", [12, 13, 96])
def test_the_last_sample_of_a_plate_is_named_as_the_carrier(count):
    samples = [f"well{number}" for number in range(count - 1)] + ["last"]
    genotypes = ["./.", *["0/0"] * (count - 2), "0/1"]
    call = Call("c", 5, ".", "A", "T", 99, "PASS", genotypes)
    allele = parse_allele("c", 5, "A", "<DEL>", {"SVTYPE": "DEL", "END": "900"})
    columns = "\t".join(["GT:CN", *(f"{own}:2" for own in genotypes[:-1]), "0/1:1"])
    event = Event(allele, ".", 99, "PASS", False, columns)
    for block in calls_table("Variants", [call], samples), events_table([event], samples):
        text = json.dumps(block, default=str)
        assert "last" in text and "0/1" in text
        assert ("last: 0/1" in text) == ("well" not in text) == (count > 12)
