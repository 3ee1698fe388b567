from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tlsync import NOTHING, Changeset, Reason, Unreadable, toplogic
from tlsync.changeset import MAX_REVISION

quick = settings(derandomize=True, deadline=None)

DATE, TIME_MS = b"2026-03-02T08:15:04.021Z", 1772439304021
BODY = b'<add type="Order" id="1"><prop name="secret" value="a > b"/></add>'
XML = b'<changeset rev="12" date="%b">%b</changeset>' % (DATE, BODY)

changesets = st.builds(
    Changeset,
    origin=st.integers(-(2**63), 2**63 - 1).map(str),
    revision=st.integers(0, MAX_REVISION),
    previous=st.none() | st.integers(NOTHING, MAX_REVISION),
    commit_time_ms=st.none() | st.integers(-(10**13), 10**14),
)
remarks = st.none() | st.text() | st.sampled_from(['" rev="99', "</changeset>", "/>", " date='"])


def record(xml: bytes = XML, *, version: bytes = b"2.0.0", previous: int = 9) -> bytes:
    numbers = (-5).to_bytes(8, signed=True) + previous.to_bytes(8, signed=True)
    return b"TL-Sync;%b;%b%b" % (version, numbers, xml)


def with_root(attributes: bytes) -> bytes:
    return record(b"<changeset %b>%b</changeset>" % (attributes, BODY))


def test_the_encoder_writes_both_versions() -> None:
    assert toplogic.encode(Changeset("-5", 12, 9, TIME_MS), BODY) == record()
    assert toplogic.encode(Changeset("5", 12, None, TIME_MS), BODY) == (5).to_bytes(8) + XML


@pytest.mark.parametrize(
    ("value", "version"),
    [(record(), "2.0.0"), (record(version=b"3.10.1"), "3.10.1"), (bytes(8) + XML, "1.0.0")],
)
def test_version(value: bytes, version: str) -> None:
    assert toplogic.version(value) == version


FORMS = {
    "usual": record(),
    "later minor version": record(version=b"2.13.4"),
    "final newline": record() + b"\n",
    "other order": with_root(b'date="%b" author="a" rev="12"' % DATE),
    "other quotes and spaces": with_root(b"\n rev = '12'\tdate='%b' " % DATE),
    "attributes within values": with_root(
        b'''a=' rev="9">' rev="12" date="%b" b=" rev='9'"''' % DATE
    ),
    "similar names": with_root(b'prev="9" rev="12" base-rev="9" update="x" date="%b"' % DATE),
    "other zone": with_root(b'rev="12" date="2026-03-02T09:15:04.021+01:00"'),
    "empty element": record(b'<changeset rev="12" date="%b"/>' % DATE),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_decodes_alike(form: str) -> None:
    assert toplogic.decode(FORMS[form]) == Changeset("-5", 12, 9, TIME_MS)


@pytest.mark.parametrize("spelling", [b";<;<;<;<", b"<changes", b"\n" * 8, b"\x7f" + b"\xff" * 7])
def test_the_numbers_may_hold_any_bytes(spelling: bytes) -> None:
    number = int.from_bytes(spelling)
    for previous in (number, None):
        changeset = Changeset(str(number), 2**53 + 1, previous, TIME_MS)
        assert toplogic.decode(toplogic.encode(changeset)) == changeset


@pytest.mark.parametrize(
    "date", [b"", b"today", b"\xff", b"2026-02-30T08:15:04.021Z", b"2026-03-02T08:15:04.021"]
)
def test_an_unreadable_date_is_unknown(date: bytes) -> None:
    assert toplogic.decode(with_root(b'rev="12" date="%b"' % date)) == Changeset("-5", 12, 9)


BAD_RECORDS = {
    "null": (None, Reason.NULL),
    "empty": (b"", Reason.TRUNCATED),
    "JSON": (b'{"secret": "of another producer"}', Reason.FOREIGN),
    "no header": (XML, Reason.FOREIGN),
    "other root": (record(b'<changesets rev="12"></changesets>'), Reason.FOREIGN),
    "version 3": (record(version=b"3.0.0"), Reason.UNKNOWN_VERSION),
    "version 20": (record(version=b"20.0.0"), Reason.UNKNOWN_VERSION),
    "version in words": (record(version=b"secret"), Reason.UNKNOWN_VERSION),
    "mark before a legacy body": (b"TL-Sync!" + XML, Reason.UNKNOWN_VERSION),
    "previous below -1": (record(previous=-2), Reason.MALFORMED),
    "no revision": (with_root(b'author="secret"'), Reason.MALFORMED),
    "revision only in a value": (with_root(b"""author=' rev="12"'"""), Reason.MALFORMED),
    "revision in words": (with_root(b'rev="secret"'), Reason.MALFORMED),
    "negative revision": (with_root(b'rev="-1" date="%b"' % DATE), Reason.MALFORMED),
    "revision over 64 bits": (with_root(b'rev="%d" date="%b"' % (2**63, DATE)), Reason.MALFORMED),
    "endless revision": (with_root(b'rev="%b"' % (b"9" * 10**6)), Reason.MALFORMED),
    "endless attributes": (with_root(b'rev="12"' + b' a=""' * 10**5), Reason.MALFORMED),
    "unclosed quote": (with_root(b'rev="12" author="' + b"x" * 10**6), Reason.MALFORMED),
}


@pytest.mark.parametrize("name", BAD_RECORDS)
def test_bad_records_say_why_without_quoting(name: str) -> None:
    value, reason = BAD_RECORDS[name]
    with pytest.raises(Unreadable) as raised:
        toplogic.decode(value)
    assert raised.value.reason is reason
    assert "secret" not in repr(raised.value)


@quick
@given(changesets, remarks, remarks)
def test_round_trip(changeset: Changeset, author: str | None, message: str | None) -> None:
    value = toplogic.encode(changeset, BODY, author=author, message=message)
    assert toplogic.decode(value) == changeset
    # The newline takes it off the fast path.
    assert toplogic.decode(value + b"\n") == changeset


@settings(quick, max_examples=30)
@given(changesets, remarks)
def test_every_prefix_is_truncated(changeset: Changeset, message: str | None) -> None:
    value = toplogic.encode(changeset, BODY, message=message)
    for length in range(len(value)):
        with pytest.raises(Unreadable) as raised:
            toplogic.decode(value[:length])
        assert raised.value.reason is Reason.TRUNCATED


@settings(quick, max_examples=300)
@given(st.binary(), st.integers(0, len(record())), st.integers(0, 8))
def test_any_bytes_decode_or_are_unreadable(noise: bytes, place: int, length: int) -> None:
    for value in (noise, record()[:place] + noise + record()[place + length :]):
        toplogic.count_operations([value])
        with suppress(Unreadable):
            toplogic.version(value)
        with suppress(Unreadable):
            assert 0 <= toplogic.decode(value).revision <= MAX_REVISION


@pytest.mark.parametrize(
    "other",
    [
        toplogic.encode(Changeset("-7", 2**62, 9, 1_800_000_000_001)),
        toplogic.encode(Changeset("1", 13, -1, 1_800_000_000_000)),
        toplogic.encode(Changeset("1", 13, None, 1_800_000_000_000)),
        toplogic.encode(Changeset("1", 13, 12, 1_800_000_000_000)).replace(b"-01-", b"-13-"),
    ],
    ids=["long revision", "first", "legacy", "no such month"],
)
def test_decode_columns_agrees_with_decode(other):
    usual = [
        toplogic.encode(Changeset(str(n % 2), n + 1, n, 1_800_000_000_000 + 400 * n))
        for n in range(5)
    ]
    for values in (usual, [*usual, other]):
        changesets = map(Changeset, *toplogic.decode_columns(values))
        assert list(changesets) == [toplogic.decode(value) for value in values]
    assert toplogic.decode_columns([]) == ([], [], [], [])
    with pytest.raises(Unreadable):
        toplogic.decode_columns([*usual, None])
