import click

from exporter.cli.common import CannotTell
from exporter.config import Config
from exporter.ledger.picture.wording import listed


def kafka_only(config: Config) -> Config:
    """For a command that examines Kafka: leaves out the data streams, and says so."""
    skipped = [stream.name for stream in config.streams if stream.url]
    if not skipped:
        return config
    note = f"Skipping {listed(skipped)}: this examines Kafka, not GoldenGate Data Streams."
    if len(skipped) == len(config.streams):
        raise CannotTell(f"{note} Use `tlsync status` on a running sidecar.")
    click.echo(note, err=True)
    return config.model_copy(update={"streams": [s for s in config.streams if not s.url]})
