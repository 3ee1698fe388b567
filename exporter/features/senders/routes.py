"""Takes a sender's report. An outbox is answered what it may trim, and what to send again."""

from flask import Blueprint, Response, abort

from exporter.api.gateway import CommandGateway, json_response, read_body
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.senders.views import INSTANCES, RecordResent
from exporter.formats import FORMATS
from exporter.model.events import SenderReported
from tlsync import NOTHING
from tlsync.changeset import MAX_REVISION
from tlsync.origins import instance_of, is_outbox
from tlsync.report import Resend, SenderAnswer, SenderReport


def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
    @routes.post("/api/v1/senders/report")
    def report_sent() -> Response:
        gateway.tokens.require("report")
        report, engine = read_body(SenderReport), gateway.engine
        for chain in report.chains:
            if instance_of(chain.origin) != report.instance:
                abort(
                    400, "Each origin must be the instance, a slash, and digits or small letters."
                )
            if int(chain.revision) > MAX_REVISION:
                abort(400, "A revision must be below 2^63.")
        gateway.require_state()
        ledgers = [each for each in engine.snapshot.ledgers.values() if _is_for(each, report)]
        if not ledgers:
            abort(404, f"No stream of the format headers reads {report.topic!r} on that cluster.")
        for ledger in ledgers:
            engine.submit(ledger.settings.name, SenderReported(report, engine.clock.now()))
        if not is_outbox(report.instance):
            return json_response(SenderAnswer())
        resends = [next_resend(each.settings.name, report) for each in ledgers]
        committed = committed_by_all(ledgers, [chain.origin for chain in report.chains])
        return json_response(SenderAnswer(committed, next(filter(None, resends), None)))

    def next_resend(stream: str, report: SenderReport) -> Resend | None:
        own = (v.resend for v in INSTANCES.of(gateway.stream(stream)) if v.name == report.instance)
        resend = next(own, None)
        if resend and resend.id == report.resent:
            gateway.execute(stream, RecordResent(report.instance, resend.id, report.refusal))
            return None
        return resend


def _is_for(ledger: LedgerSnapshot, report: SenderReport) -> bool:
    """A topic of the same name on another cluster would seem to lack every record."""
    settings = ledger.settings
    if settings.topic != report.topic or settings.parent:
        return False
    known = ledger.identity.cluster_id
    is_same_cluster = not (known and report.cluster_id) or known == report.cluster_id
    is_known = report.instance in ledger.instances  # Its cluster may have been wiped since.
    return FORMATS[settings.format].has_sender_library and (is_same_cluster or is_known)


def committed_by_all(ledgers: list[LedgerSnapshot], origins: list[str]) -> dict[str, str]:
    receivers = [r for each in ledgers for r in each.receivers.values() if not r.settings.quiet]
    lowest = {o: min((_committed(each, o) for each in receivers), default=NOTHING) for o in origins}
    return {origin: str(revision) for origin, revision in lowest.items() if revision != NOTHING}


def _committed(receiver: ReceiverSnapshot, name: str) -> int:
    """No revision beyond a hole counts, nor any while it is not known whose records are lost."""
    origin = receiver.origins.get(name)
    if origin is None or not receiver.is_current or receiver.group_problem:
        return NOTHING
    limits = [origin.applied_revision]
    if origin.checkpoint is not None or receiver.settings.has_checkpoint:
        limits.append(origin.checkpoint)
    limits += [each.hole.after for each in receiver.findings if each.origin in (None, name)]
    limits += [spot.after for spot in receiver.blind_spots if spot.origin in (None, name)]
    return min(NOTHING if limit is None else limit for limit in limits)
