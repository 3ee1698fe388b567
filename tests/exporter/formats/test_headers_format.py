from exporter.config import StreamConfig
from exporter.formats import FORMATS
from tests.support.message import Message
from tlsync import Changeset, HeadersFormat


def read(messages, **headers):
    stream = StreamConfig(name="s", topic="t", format="headers", headers=headers)
    return list(FORMATS["headers"](stream).read(messages).records)


def test_the_time_header_can_be_renamed():
    message = Message(b"", [("tlsync-revision", b"1"), ("at", b"1500")])
    assert read([message], time="at")[0].changeset.commit_time_ms == 1500


def test_only_the_first_changeset_of_a_chain_has_a_digest_and_it_never_changes():
    sent = [(-1, b"a"), (0, b"a"), (0, None), (1, b"a"), (None, b"a")]
    messages = [
        Message(value, HeadersFormat().encode(Changeset("crm", 2, previous)))
        for previous, value in sent
    ]
    of_a, of_nothing = 0x40F89E395B66422F, 0xE4A6A0577479B2B4 - 2**64
    assert [each.position_hash for each in read(messages)] == [of_a, of_a, of_nothing, None, None]
