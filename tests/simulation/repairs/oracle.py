"""What must hold at the end of every history."""

from tests.simulation.repairs.consumers import Upserting
from tests.simulation.repairs.scene import Scene


def check(seed, folder, offset_reset="earliest"):
    """Returns the counts of what happened. Raises AssertionError."""
    scene = Scene(seed, folder, offset_reset)
    scene.play()
    for consumer in scene.consumers:
        view, about = scene.world.receiver(consumer.name), (seed, consumer.name, scene.trace)
        if consumer.has_skipped_to_end:
            assert consumer.name in scene.out_of_range, ("skipped its queue unnoticed", *about)
            scene.counts["skipped their queue, with a blind spot"] += 1
            continue
        # Its own client has skipped the records that followed a truncation.
        if consumer.has_skipped:
            scene.counts["skipped by their client"] += 1
            continue
        # An upsert sink that has lost copies may hold old values, which its gap reports.
        if not (view.gaps and isinstance(consumer, Upserting)):
            assert consumer.is_unharmed(scene.sent), ("harmed", *about)
        if view.gaps or view.stop:
            scene.counts["left with a gap or a stop"] += 1
        else:
            assert consumer.is_whole(scene.sent), ("running over a hole", *about)
            scene.counts["whole after a gap" if view.ended_gaps else "whole throughout"] += 1
    lacks = [each for each in scene.trace if "vault lacks" in str(each)]
    assert scene.vault_may_lack or not lacks, ("the vault let go too soon", seed, scene.trace)
    assert not scene.is_paused, ("the sender is left paused", seed, scene.trace)
    return scene.counts
