"""The brokers' own settings. One broker with a fault is a risk, whatever the others hide."""

import re
from collections.abc import Callable
from math import ceil
from posixpath import basename, normpath
from shlex import join
from typing import TypeVar

from exporter.features.doctor.case import Case, Settings, Unchecked, known, setting_in
from exporter.features.doctor.checks.risk import SPARE, Risk, enough, need
from exporter.features.doctor.mends import set_on_broker
from exporter.ledger.picture.wording import duration, listed

LASTING = "/var/lib/kafka"
LONGEST_ABSENCE = 30 * 86400  # Commits need not outlast this, however long the records do.

_COMMITS_KEPT = "offsets.retention.minutes"
_TEMPORARY = re.compile(
    r"(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm|/run(?!/media)|/var/run)/"
    r"|[a-z]:(/.*)?/te?mp/",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"/|[a-zA-Z]:")

_T = TypeVar("_T")


def auto_creation(case: Case) -> Risk | str:
    key = "auto.create.topics.enable"
    faulty = _faulty(case, lambda settings: setting_in(settings, key).lower() == "true")
    if not faulty:
        return "No broker creates topics by itself."
    return Risk(
        f"Topics are created on first use, by {_named(faulty)}. A topic that was deleted or"
        " misspelled appears empty and with default settings, and the sender sees no error.",
        "Turn that off on each, and restart it.",
        [set_on_broker(key, "false")],
    )


def log_directories(case: Case) -> Risk | str:
    faulty = _faulty(case, _temporary_folders)
    if not faulty:
        return "No log directory is under a temporary folder."
    first, settings = min(faulty), known(known(case.brokers)[min(faulty)])
    moved = {old: f"{LASTING}/{n}-{basename(old)}" for n, old in enumerate(faulty[first], 1)}
    commands = [join(["mkdir", "-p", LASTING]), *(join(["mv", *move]) for move in moved.items())]
    for key, folders in _folders(settings).items():
        if moved.keys() & folders:
            commands.append(set_on_broker(key, ",".join(moved.get(f, f) for f in folders)))
    return Risk(
        f"The logs of {_named(faulty)} are in a temporary folder ({listed(list(moved))})."
        " A reboot or a routine clean-up deletes every topic and commit there.",
        f"Stop broker {first}, move its logs to a lasting disk, and start it."
        + (" Then do likewise for the others." if len(faulty) > 1 else ""),
        commands,
    )


def offset_expiry(case: Case) -> Risk | str | None:
    readers = case.traffic.readers
    if not readers:
        return None
    empty = [each.group for each in readers if each.has_commits and each.members == 0]
    # An empty group's clock is running, and its commits should last as long as its records.
    absence = min(case.retention.seconds or LONGEST_ABSENCE, LONGEST_ABSENCE) if empty else 0
    wanted = max(case.needed, absence)
    faulty = _faulty(case, lambda settings: _commits_kept(settings) < wanted)
    brokers = known(case.brokers)
    kept = min(_commits_kept(known(brokers[each])) for each in faulty or brokers)
    if not faulty:
        return enough(case, f"An empty group's commits are kept for {duration(kept)}")
    why = f"too soon for {need(case)}"
    if kept >= case.needed:
        why = f"before its records go, and {listed(empty)} has none now"
    return Risk(
        f"A group's commits expire {duration(kept)} after its last member leaves: {why}."
        " Its receiver then starts where auto.offset.reset says, which by default skips its queue.",
        f"Keep commits for longer on {_named(faulty)}, and restart each.",
        [set_on_broker(_COMMITS_KEPT, ceil(SPARE * wanted / 60))],
    )


def _faulty(case: Case, fault: Callable[[Settings], _T]) -> dict[int, _T]:
    """Raises Unchecked if none has the fault, and some broker's settings are not known."""
    faulty, unchecked = {}, None
    for broker, settings in known(case.brokers).items():
        try:
            if found := fault(known(settings)):
                faulty[broker] = found
        except Unchecked as why:
            unchecked = why
    if unchecked and not faulty:
        raise unchecked
    return faulty


def _commits_kept(settings: Settings) -> int:
    return 60 * int(setting_in(settings, _COMMITS_KEPT))


def _named(brokers: dict[int, _T]) -> str:
    return f"broker{'s' * (len(brokers) > 1)} {listed([str(broker) for broker in brokers])}"


def _folders(settings: Settings) -> dict[str, list[str]]:
    values = {"log.dirs": settings.get("log.dirs") or setting_in(settings, "log.dir")}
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
        raise Unchecked(f"The log directory {relative[0]} is relative, so it may be anywhere.")
    return temporary
