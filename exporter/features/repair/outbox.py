"""The hook of an outbox. Its relay hears of a resend in the answer to its next report."""

import secrets
from collections import defaultdict
from collections.abc import Mapping

from exporter.features.repair.errors import RepairError
from exporter.features.repair.progress import Progress
from exporter.features.senders.views import AskToResend, ReadResent
from tlsync.origins import instance_of, is_outbox
from tlsync.report import Resend


def resend_from_outboxes(progress: Progress, points: Mapping[str, int]) -> None:
    """Blocks until Kafka has acknowledged every copy. Raises RepairError or Interrupted."""
    wanted = defaultdict[str, dict[str, str]](dict)
    for origin, after in points.items():
        instance = instance_of(origin)
        if instance is None or not is_outbox(instance):
            raise RepairError(f"Origin {origin} is no outbox's, so it cannot send again.")
        wanted[instance][origin] = str(after)
    client, id = progress.client, secrets.token_hex(8)
    client.execute(AskToResend({name: Resend(id, own) for name, own in wanted.items()}))
    try:
        while True:
            answers = client.execute(ReadResent())
            if refusals := [each.refusal for each in answers.values() if each.refusal]:
                raise RepairError(f"The relay cannot send again: {refusals[0]}.")
            if answers.keys() >= wanted.keys():
                return
            progress.wait()
    except RepairError:
        client.execute(AskToResend({}))  # Or a relay that comes back later would send unasked.
        raise
