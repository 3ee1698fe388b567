"""GoldenGate's change events in JSON, from its Kafka handler or from Data Streams."""

from exporter.config import StreamConfig
from exporter.config.schema import GoldenGateConfig
from exporter.formats.base import Message, can_decode
from exporter.formats.changes import ChangeFormat
from tlsync import goldengate

_DEFAULT_DECODER = goldengate.Decoder()


class GoldenGateFormat(ChangeFormat):
    def __init__(self, stream: StreamConfig) -> None:
        self.decoder = goldengate_decoder(stream.goldengate)

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(_DEFAULT_DECODER.decode, message.value())


def goldengate_decoder(settings: GoldenGateConfig) -> goldengate.Decoder:
    fields = goldengate.Fields(**settings.fields.model_dump())
    return goldengate.Decoder(fields, settings.zone, settings.whole_inserts)
