"""Forgets the origins of senders that have ended, so that deployments do not use up the limit."""

from collections import defaultdict
from collections.abc import Collection

from exporter.core.log.chain import Chain
from exporter.core.log.instances import SenderInstance
from exporter.core.log.topic import MAX_ORIGINS, Topic
from exporter.core.progress.backlog import backlog
from exporter.core.progress.receiver import Progress, Receiver
from tlsync.origins import instance_of, is_outbox

FORGOTTEN_AFTER = 7 * 86400  # Of silence, for one that may only be idle.
CROWDED_AT = MAX_ORIGINS // 2
CROWDED_SILENCE = 60


def has_ended(name: str, instance: SenderInstance) -> bool:
    """One that never reported may be idle, and an outbox outlives its relay."""
    has_died = instance.is_silent and instance.confirmed is not None and not is_outbox(name)
    return instance.pending is None and (instance.is_closed or has_died)


def retire_instances(
    topic: Topic,
    receivers: Collection[Receiver],
    progresses: Collection[Progress],
    unresolved: Collection[str | None],
) -> None:
    """The `unresolved` origins, which have or may have a gap, stay.

    `progresses` includes receivers that are not configured.
    """
    instances, origins = topic.state.instances, defaultdict[str | None, list[Chain]](list)
    if not any(_is_due(topic, *each) for each in instances.items()):
        return
    for chain in topic.chains.values():
        origins[instance_of(chain.origin)].append(chain)
    # The latest stays, since it says up to which time the topic is complete.
    for name, instance in sorted(instances.items(), key=lambda each: each[1].heard_at)[:-1]:
        chains = origins[name]
        if not _is_due(topic, name, instance) or any(each.origin in unresolved for each in chains):
            continue
        if all(_has_finished(receiver, chain) for chain in chains for receiver in receivers):
            topic.retire(name)
    for progress in progresses:
        for origin in [each for each in progress.origins if topic.is_retired(each)]:
            del progress.origins[origin]


def _is_due(topic: Topic, name: str, instance: SenderInstance) -> bool:
    silence = topic.caught_up_at - instance.heard_at
    if instance.is_silent and (has_ended(name, instance) or silence > FORGOTTEN_AFTER):
        return True
    is_crowded = max(len(topic.chains), len(topic.state.instances)) > CROWDED_AT
    may_have_ended = instance.is_closed or (silence > CROWDED_SILENCE and not is_outbox(name))
    return is_crowded and may_have_ended and instance.pending is None


def _has_finished(receiver: Receiver, chain: Chain) -> bool:
    progress = receiver.progress
    if not progress.has_position:  # A group that does not exist must not keep every origin.
        return True
    origin = receiver.origin_progress(chain.origin)
    if receiver.is_cursor_waiting or progress.baseline_commit or origin.checkpoint_lag:
        return False
    is_explained = all(chain.origin in x.explained_origins for x in progress.unidentified_losses)
    return is_explained and not backlog(receiver, chain)
