"""Checks of the brokers' settings. One faulty broker is a risk, even if others cannot be read."""

import re
from collections.abc import Callable
from math import ceil
from posixpath import basename, normpath
from shlex import join
from typing import TypeVar

from exporter.features.doctor.model import (
    HEADROOM,
    CannotCheck,
    Risk,
    Settings,
    StreamFacts,
    describe_requirement,
    describe_sufficient,
    require,
    require_setting,
    set_on_broker,
)
from exporter.ledger.picture.wording import duration, listed

PERSISTENT_DIR = "/var/lib/kafka"
MAX_OFFSET_RETENTION = 30 * 86400  # The most to ask for, however long records are kept.

_OFFSET_RETENTION = "offsets.retention.minutes"
_TEMPORARY = re.compile(
    r"(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm|/run(?!/media)|/var/run)/"
    r"|[a-z]:(/.*)?/te?mp/",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"/|[a-zA-Z]:")

_T = TypeVar("_T")


def auto_creation(facts: StreamFacts) -> Risk | str:
    key = "auto.create.topics.enable"
    faulty = _faulty(facts, lambda settings: require_setting(settings, key).lower() == "true")
    if not faulty:
        return "No broker creates topics by itself."
    return Risk(
        f"Topics are created on first use, by {_broker_names(faulty)}. A topic that was deleted or"
        " misspelled appears empty and with default settings, and the sender sees no error.",
        "Turn that off on each, and restart it.",
        [set_on_broker(key, "false")],
    )


def log_directories(facts: StreamFacts) -> Risk | str:
    faulty = _faulty(facts, _temporary_folders)
    if not faulty:
        return "No log directory is under a temporary folder."
    first, settings = min(faulty), require(require(facts.brokers)[min(faulty)])
    moved = {old: f"{PERSISTENT_DIR}/{n}-{basename(old)}" for n, old in enumerate(faulty[first], 1)}
    commands = [
        join(["mkdir", "-p", PERSISTENT_DIR]),
        *(join(["mv", *move]) for move in moved.items()),
    ]
    for key, folders in _folders(settings).items():
        if moved.keys() & folders:
            commands.append(set_on_broker(key, ",".join(moved.get(f, f) for f in folders)))
    return Risk(
        f"The logs of {_broker_names(faulty)} are in a temporary folder ({listed(list(moved))})."
        " A reboot or a routine clean-up deletes every topic and commit there.",
        f"Stop broker {first}, move its logs to a persistent disk, and start it."
        + (" Then do likewise for the others." if len(faulty) > 1 else ""),
        commands,
    )


def offset_expiry(facts: StreamFacts) -> Risk | str | None:
    receivers = facts.traffic.receivers
    if not receivers:
        return None
    empty = [each.group for each in receivers if each.has_commits and each.members == 0]
    # An empty group's commits are already expiring, and should be kept as long as its records.
    absence = (
        min(facts.retention.seconds or MAX_OFFSET_RETENTION, MAX_OFFSET_RETENTION) if empty else 0
    )
    wanted = max(facts.required_seconds, absence)
    faulty = _faulty(facts, lambda settings: _offset_retention(settings) < wanted)
    brokers = require(facts.brokers)
    kept = min(_offset_retention(require(brokers[each])) for each in faulty or brokers)
    if not faulty:
        return describe_sufficient(facts, f"An empty group's commits are kept for {duration(kept)}")
    reason = f"too soon for {describe_requirement(facts)}"
    if kept >= facts.required_seconds:
        reason = f"before its records go, and {listed(empty)} has none now"
    return Risk(
        f"A group's commits expire {duration(kept)} after its last member leaves: {reason}."
        " Its receiver then starts where auto.offset.reset says, which by default skips its queue.",
        f"Keep commits for longer on {_broker_names(faulty)}, and restart each.",
        [set_on_broker(_OFFSET_RETENTION, ceil(HEADROOM * wanted / 60))],
    )


def _faulty(facts: StreamFacts, fault: Callable[[Settings], _T]) -> dict[int, _T]:
    """Returns the brokers that have the fault.

    Raises CannotCheck if none has it, and some broker's settings are not known.
    """
    faulty, unchecked = {}, None
    for broker, settings in require(facts.brokers).items():
        try:
            if found := fault(require(settings)):
                faulty[broker] = found
        except CannotCheck as reason:
            unchecked = reason
    if unchecked and not faulty:
        raise unchecked
    return faulty


def _offset_retention(settings: Settings) -> int:
    return 60 * int(require_setting(settings, _OFFSET_RETENTION))


def _broker_names(brokers: dict[int, _T]) -> str:
    noun = "brokers" if len(brokers) > 1 else "broker"
    return f"{noun} {listed([str(broker) for broker in brokers])}"


def _folders(settings: Settings) -> dict[str, list[str]]:
    values = {"log.dirs": settings.get("log.dirs") or require_setting(settings, "log.dir")}
    if metadata := settings.get("metadata.log.dir"):
        values["metadata.log.dir"] = metadata
    return {
        key: [normpath(each.strip().replace("\\", "/")) for each in value.split(",")]
        for key, value in values.items()
    }


def _temporary_folders(settings: Settings) -> list[str]:
    folders = dict.fromkeys(each for own in _folders(settings).values() for each in own)
    temporary = [each for each in folders if _TEMPORARY.match(f"{each}/")]
    relative = [each for each in folders if not _ABSOLUTE.match(each)]
    if relative and not temporary:
        raise CannotCheck(f"The log directory {relative[0]} is relative, so it may be anywhere.")
    return temporary
