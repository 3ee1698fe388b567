from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tlsync import Changeset
from tlsync.toplogic import MAX_TABLE_LENGTH, MAX_TABLES, count_operations, encode

ADD = b'<add type="Order" id="1"><prop name="a" type="STRING" value="&lt;add> />"/></add>'
BRANCH = b'<branch id="2"><type name="Order"/></branch>'


def message(body: bytes) -> bytes:
    return encode(Changeset("1", 12, 9), body)


def test_a_batch_is_summed_without_its_branches() -> None:
    batch = [message(BRANCH + ADD + BRANCH), message(b""), encode(Changeset("1", 13), ADD)]
    assert count_operations(batch) == {("Order", "add"): (2, 2 * len(ADD))}


@pytest.mark.parametrize(
    ("element", "table"),
    [
        (b'<delete type="Order" id="1"></delete>', "Order"),
        (b"""<delete\nid=' type="Fake">' old-type="Fake" type = 'Order' />""", "Order"),
        (b'<delete type="R&amp;D &#228;&#x674E; &amp;lt;"/>', "R&D ä李 &lt;"),
        (b'<delete type="\xff"/>', "\N{REPLACEMENT CHARACTER}"),
        (b'<delete type="%b"/>' % (b"&quot;" * 1000), '"' * MAX_TABLE_LENGTH),
        (b'<delete type="&#%b;"/>' % (b"9" * 5000), "\N{REPLACEMENT CHARACTER}"),
        (b'<delete id="1"/>', ""),
    ],
    ids=["usual", "other form", "escapes", "not UTF-8", "long", "endless escape", "no table"],
)
def test_table_names(element: bytes, table: str) -> None:
    assert count_operations([message(element)]) == {(table, "delete"): (1, len(element))}


def test_header_bytes_that_spell_an_operation_are_not_counted() -> None:
    changeset = Changeset(str(int.from_bytes(b"<changes")), 12, int.from_bytes(b"et<add/>"))
    assert count_operations([encode(changeset)]) == {}


def test_tables_beyond_the_limit_are_counted_without_their_names() -> None:
    body = b"".join(b'<add type="T%d"/>' % number for number in range(MAX_TABLES + 5))
    totals = count_operations([message(body), message(b'<add type="T0"/>')])
    assert len(totals) == MAX_TABLES + 1
    assert totals["", "add"][0] == 5
    assert totals["T0", "add"][0] == 2


texts = st.text("ab <>&\"'/=ä李", max_size=6) | st.just('<add type="Fake" id="1"></add>')


@st.composite
def operations(draw: st.DrawFn) -> ElementTree.Element:
    op = draw(st.sampled_from(["add", "update", "delete"]))
    names = draw(st.permutations(["type", "id"]))
    element = ElementTree.Element(op, {name: draw(texts) for name in names})
    for value in draw(st.lists(texts, max_size=2)):
        ElementTree.SubElement(element, "prop", type="STRING", value=value)
    return element


def written(element: ElementTree.Element) -> bytes:
    return ElementTree.tostring(element, encoding="unicode").encode()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(operations(), max_size=4), max_size=3))
def test_counts_agree_with_an_xml_library(batch: list[list[ElementTree.Element]]) -> None:
    expected: dict[tuple[str, str], tuple[int, int]] = {}
    for elements in batch:
        for element in elements:
            key = element.attrib["type"], element.tag
            count, size = expected.get(key, (0, 0))
            expected[key] = count + 1, size + len(written(element))
    values = (message(b"".join(map(written, elements))) for elements in batch)
    assert count_operations(values) == expected
