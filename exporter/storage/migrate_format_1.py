"""Format 1 kept each stream as one value. This splits it into version 1 of each part.

It works on plain data and imports none of today's types, so later changes cannot affect it. A key
that it does not know is carried over, for the part's schema to refuse.
"""

from collections.abc import Callable
from typing import Any

Data = dict[Any, Any]


def split(stream: Data) -> dict[str, Data]:
    receivers, completeness = stream.pop("receivers"), stream.pop("completeness")
    budget = completeness.pop("budget")
    control = {
        "stops": {name: _stops(receiver.pop("stops")) for name, receiver in receivers.items()},
        "held_until": stream.pop("held_until"),
        "audit_log": list(map(_audit_entry, stream.pop("acts"))),
    }
    return {
        "control": control,
        "gaps": {name: _gap_book(receiver.pop("gaps")) for name, receiver in receivers.items()},
        "progress": _each(_progress, receivers),
        "log": _log(stream.pop("topic"), stream.pop("identity"), stream.pop("counters")),
        "changes": _changes(stream.pop("changes")),
        "merges": {"jobs": _each(_job, completeness.pop("jobs")), **budget},
        "watermarks": _watermarks(completeness),
        "doctor": {"delays": stream.pop("delays")},
        "datastreams": _socket(stream.pop("socket")),
        "stream": _renamed(stream, counted_spots="blind_spots_seen"),
    }


def _renamed(data: Data, **new_names: str) -> Data:
    return {new_names.get(key, key): value for key, value in data.items()}


def _each(convert: Callable[[Data], Data], values: Data) -> Data:
    return {key: convert(value) for key, value in values.items()}


def _audit_entry(act: Data) -> Data:
    """Format 1 has the gaps, the hold and the moves in the text of the reason."""
    return {"gap_ids": [], "hold_seconds": None, "moves": []} | act


def _stops(stops: Data) -> Data:
    latch = stops.pop("latch")
    return stops | {"active": latch and _audit_entry(latch)}


def _gap_book(book: Data) -> Data:
    return book | {
        key: [_renamed(gap, resent_at="first_copy") for gap in book[key]]
        for key in ("open", "ended")
    }


def _log(topic: Data, identity: Data, counters: Data) -> Data:
    def log(data: Data) -> Data:
        return _renamed(
            data,
            first="journal_start",
            next="journal_end",
            generation="truncations",
            settled_at="caught_up_at",
            goal="catch_up_target",
        )

    def chain(data: Data) -> Data:
        runs = [_renamed(run, opener="first", overwrites="reuses_through") for run in data["runs"]]
        return _renamed(
            data | {"runs": runs},
            scattered="multi_partition",
            murk="unobserved_revisions",
            open_murk="unobserved_after",
            broken="was_truncated",
        )

    return _renamed(topic, shades="unobserved") | {
        "identity": _renamed(
            identity, incarnation="generation", is_new="reads_new_partitions_whole"
        ),
        "counters": counters,
        "logs": _each(log, topic["logs"]),
        "chains": _each(chain, topic["chains"]),
    }


def _progress(receiver: Data) -> Data:
    for key in ("group_problem", "checkpoint_problem"):
        if problem := receiver[key]:
            problem["retryable"] = not problem.pop("incurable")
    reports = _renamed(receiver["reports"], rivalry="contenders", rivalry_at="contended_at")
    reports["instances"] = _each(lambda i: _renamed(i, mark="position_hash"), reports["instances"])
    converted = {
        "footings": _each(_origin_progress, receiver["footings"]),
        "takens": list(map(_unidentified_loss, receiver["takens"])),
        "reports": reports,
    }
    return _renamed(
        receiver | converted,
        history="baseline_commit",
        furthest="max_committed",
        outdated="truncated_at",
        commits_at="commits_read_at",
        by_members="committed_by_members",
        by_hand="only_moved_by_hand",
        moving_to="announced_moves",
        staged="pending_checkpoint",
        checked="reconciled_checkpoint",
        footings="origins",
        takens="unidentified_losses",
        waiting="waiting_since",
        cleared_at="unblocked_at",
    )


def _origin_progress(footing: Data) -> Data:
    def hole(data: Data) -> Data:
        return _renamed(
            data,
            since="noticed_at",
            provable="may_be_applied",
            breaks="never_carried",
            owed="outstanding",
            doubt="uncertainty",
        )

    def acknowledgement(data: Data) -> Data:
        """It was stored as a hole, whose other fields always had their defaults."""
        unused = {"cause", "missing", "provable", "breaks", "owed", "doubt"}
        unused |= {"revealed_by", "commit_seen_at"}
        return _renamed({key: data[key] for key in data if key not in unused}, since="at")

    converted = {
        "owed": list(map(hole, footing["owed"])),
        "passed": list(map(hole, footing["passed"])),
        "dismissed": list(map(acknowledgement, footing["dismissed"])),
    }
    return _renamed(
        footing | converted,
        has="applied_revision",
        proven="verified_revision",
        owed="outstanding",
        accepted="acknowledged",
        dismissed="acknowledgements",
        lacking="checkpoint_lag",
        copies="resent",
        searched="searched_to",
    )


def _unidentified_loss(taken: Data) -> Data:
    return _renamed(
        taken,
        since="noticed_at",
        ends="resume_offsets",
        doubt="uncertainty",
        marks="last_revisions",
        cleared="explained_origins",
        unproven="origins_without_baseline",
        unlinked="legacy_origins",
        is_beside_named="reopens_if_disproved",
        is_settled="is_caught_up",
        accepted="acknowledged",
    )


def _changes(changes: Data) -> Data:
    order = _renamed(changes["order"], lanes="table_partitions")
    return _renamed(changes | {"order": order}, looks_like="detected_format")


def _watermarks(completeness: Data) -> Data:
    def watermark(data: Data) -> Data:
        if data["least"] and data["least"][1] == "latecomer":
            data["least"][1] = "late"
        data["doubts"] = _renamed(data["doubts"], kept="undecided")
        return _renamed(data, least="lowest_bound", lanes="last_applied", doubts="blind_spots")

    def loads(data: Data) -> Data:
        ending = data["closing"] and _renamed(data["closing"], incarnation="topic_generation")
        return _renamed(data | {"closing": ending}, closing="ending")

    late = _renamed(completeness.pop("latecomers"), kept="pending", incarnation="topic_generation")
    return completeness | {
        "watermarks": _each(watermark, completeness["watermarks"]),
        "loads": _each(loads, completeness["loads"]),
        "late_events": late,
    }


def _job(job: Data) -> Data:
    """Format 1 left out the fields of a run and a clue that were None."""

    def run(data: Data) -> Data:
        clue = (
            data.get("clue") and dict.fromkeys(("code", "instance", "position_ms")) | data["clue"]
        )
        return {"attempt": None} | data | {"clue": clue}

    return job | {"runs": _each(run, job["runs"])}


def _socket(socket: Data) -> Data:
    def search(data: Data) -> Data:
        return _renamed(
            data,
            placed="found",
            sought="searching_for",
            sought_at="search_began_at",
            ahead="searched_ahead",
            behind="searched_behind",
            is_lost="has_failed",
        )

    return _renamed(
        socket | {"placings": _each(search, socket["placings"])},
        mark="position_hash",
        orders="reconnect_requests",
        hole="skipped_before",
        placings="searches",
        described="service",
    )
