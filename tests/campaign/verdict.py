"""Sets what a receiver truly lost against what the sidecar said of it."""

from collections import Counter
from enum import StrEnum

OPEN = ("ahead", "reached", "passed")


class Tally(StrEnum):
    CAUSED = "Losses caused"
    AS_GAP = "Reported as a gap"
    AS_BLIND_SPOT = "Only as a blind spot"
    MISSED = "Missed"
    FALSE_STOPS = "False stops"


def losses(sent, lost):
    """A loss is a run of records, sent one after another, that one receiver lacks."""
    runs, lost, is_in_run = [], set(lost), False
    for number in sent:
        if number in lost and not is_in_run:
            runs.append([])
        if is_in_run := number in lost:
            runs[-1].append(number)
    return runs


def tally(runs, gaps, blind_spots, is_stopped):
    """`gaps` are all that it ever had. Each would have stopped it, even if withdrawn since."""
    counts = Counter({Tally.CAUSED: len(runs)})
    still_open = [gap for gap in gaps if gap["state"] in OPEN]
    for run in runs:
        if _covers(still_open, run):
            counts[Tally.AS_GAP] += 1
        elif _covers([*still_open, *blind_spots], run):
            counts[Tally.AS_BLIND_SPOT] += 1
        else:
            counts[Tally.MISSED] += 1
    false = [gap for gap in gaps if not any(_spans(gap, n) for run in runs for n in run)]
    counts[Tally.FALSE_STOPS] = len(false) or int(is_stopped and not gaps)
    return counts


def _covers(reports, run):
    return all(any(_spans(report, number) for report in reports) for number in run)


def _spans(report, number):
    """Where a format has no revisions, a report names no range."""
    if report["after"] is None or report["through"] is None:
        return True
    return int(report["after"]) < number <= int(report["through"])
