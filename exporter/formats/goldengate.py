"""GoldenGate's change events in JSON, from its Kafka handler or from Data Streams."""

from exporter.config import StreamConfig
from exporter.config.schema import GoldenGateConfig
from exporter.formats.base import Message, Reload, can_decode
from exporter.formats.changes import ChangeFormat
from tlsync import Change, goldengate

_DEFAULT_DECODER = goldengate.Decoder()


class GoldenGateFormat(ChangeFormat):
    reload = Reload(
        "Start the Replicat that writes this topic again from before that position, while its trail"
        " still has it, or run an initial load of the tables."
    )

    def __init__(self, stream: StreamConfig) -> None:
        self._decoder = goldengate_decoder(stream.goldengate)
        self.skim = self._decoder.skim

    def decode(self, value: bytes | None, /) -> Change:
        return self._decoder.decode(value)

    def describe_position(self, change: Change, position: int) -> str:
        return f"{position:020}"

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(_DEFAULT_DECODER.decode, message.value())


def goldengate_decoder(settings: GoldenGateConfig) -> goldengate.Decoder:
    fields = goldengate.Fields(**settings.fields.model_dump())
    return goldengate.Decoder(fields, settings.zone, settings.whole_inserts)
