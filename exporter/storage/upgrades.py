"""Upgrades of the core's parts, each named after the part and the version that it gives."""

from typing import Any

Data = dict[Any, Any]

_PERSON, _RECEIVER, _MEMBER = range(3)


def log_2(topic: Data) -> Data:
    """Adds open transactions, restarted counters, and commit times by range of revisions."""
    for log in topic["logs"].values():
        catch_up = {"at": log.pop("caught_up_at"), "target": log.pop("catch_up_target")}
        log.update(unstable=0, unstable_since=None, to_end=catch_up, to_high_watermark=catch_up)
    for chain in topic["chains"].values():
        latest = chain.pop("latest_commit_ms")
        chain["commit_times"] = [] if latest is None else [[chain["highest"], latest]]
        chain.update(first_hash=None, generation=0, restart=None, unobserved_before_restart=[])
        chain.update(runs_start=0, joined_through=-1, joined_at=0.0)
        for run in chain["runs"]:
            run.update(generation=0, is_restart=False)
    return topic


def log_3(topic: Data) -> Data:
    """Adds senders' instances. One that began before the upgrade may have begun unseen."""
    times = [max(log["grew_at"], log["to_end"]["at"]) for log in topic["logs"].values()]
    return topic | {"instances": {}, "baseline_at": float(max(times, default=0))}


def progress_2(receivers: Data) -> Data:
    """Adds who committed, where a receiver may have begun, and copies that it has applied."""
    for progress in receivers.values():
        by_members, by_hand = (
            progress.pop("committed_by_members"),
            progress.pop("only_moved_by_hand"),
        )
        progress["committer"] = _MEMBER if by_members else _PERSON if by_hand else _RECEIVER
        progress["has_subscribed"] = by_members or bool(progress["members"])
        progress.update(first_seen_ends={}, commits_moved_at=progress["commits_read_at"])
        for origin in progress["origins"].values():
            origin["generation"] = 0
            for hole in (*origin["outstanding"], *origin["passed"]):
                hole.update(reapplied_through=None, precedes_restart=False)
    return receivers


def progress_3(receivers: Data) -> Data:
    """Adds where lost records stood. Of an earlier loss that is not known, and no vault has it."""
    unknown = {"partition": 0, "first": None, "last": None, "why_more_may_be_lost": None}
    for progress in receivers.values():
        progress["lost_ranges"] = [unknown] if progress["unidentified_losses"] else []
        progress.update(read_past_loss=[], copies_end={})
    return receivers


def progress_4(receivers: Data) -> Data:
    """Adds what lost records held, and rows that never reached the topic."""
    for progress in receivers.values():
        progress.update(lost_contents=None, missing_rows=[])
    return receivers


def progress_5(receivers: Data) -> Data:
    """Adds the blind spot `new_snapshot`, for which an older release has no words."""
    return receivers


def progress_6(receivers: Data) -> Data:
    """Adds the partitions on which a gap left its offset out of range."""
    for progress in receivers.values():
        progress["out_of_range"] = []
    return receivers


def progress_7(receivers: Data) -> Data:
    """Adds a time to each partition that is out of range, and where an expired commit stood."""
    for progress in receivers.values():
        progress["out_of_range"] = dict.fromkeys(progress["out_of_range"], 0.0)
        progress["cursor_at_expiry"] = {}
    return receivers


def gaps_2(books: Data) -> Data:
    """Adds whether the receiver would skip copies."""
    for book in books.values():
        for gap in (*book["open"], *book["ended"]):
            gap["skips_copies"] = gap["state"] == "passed" or gap["cause"] == "conflict"
    return books


def gaps_3(books: Data) -> Data:
    """Adds what the lost records held."""
    for book in books.values():
        for gap in (*book["open"], *book["ended"]):
            gap["lost"] = None
    return books


def block_3(block: list[Any]) -> list[Any]:
    """Adds each record's tables and source position. Its version is the format of the file."""
    *totals, columns = block
    unknown = [None] * len(columns[0])
    return [*totals, [*columns, unknown, unknown]]
