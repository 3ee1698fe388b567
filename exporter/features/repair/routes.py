"""Each receiver's plan, the moves that a person announces, and the repairs that they ask for."""

from flask import Blueprint, Response, abort
from msgspec.structs import replace

from exporter.api.gateway import (
    RECEIVER,
    STREAM,
    CommandGateway,
    json_response,
    read_body,
    reason_of,
)
from exporter.features.repair import groups
from exporter.features.repair.obstacles import explain_obstacle
from exporter.features.repair.plan import PlanRecovery
from exporter.features.repair.state import RepairRequest, StartRepair
from exporter.features.repair.views import REPAIRS, RecoverBody, RepairBody
from exporter.model.commands import AnnounceMoves


def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
    @routes.get(f"{RECEIVER}/recovery")
    def recovery(stream: str, name: str) -> Response:
        gateway.receiver(stream, name)
        plan, all_ledgers = (
            gateway.execute(stream, PlanRecovery(name)),
            gateway.engine.snapshot.ledgers,
        )
        ledgers = groups.on_same_topic(all_ledgers[stream], all_ledgers)
        others = groups.deletion_obstacles(ledgers, plan.moves, gateway.execute)
        refusal = plan.deletion_refusal or explain_obstacle(next(others, None))
        watched = groups.watched_groups(ledgers)
        return json_response(replace(plan, deletion_refusal=refusal, watched_groups=watched))

    @routes.post(f"{RECEIVER}/recover")
    def recover(stream: str, name: str) -> Response:
        who, body = gateway.tokens.require("operate"), read_body(RecoverBody)
        gateway.receiver(stream, name)
        gateway.execute(stream, AnnounceMoves(name, body.moves, who, reason_of(body)))
        return gateway.answer("The move is on record.")

    @routes.get(f"{STREAM}/repair")
    def latest_repair(stream: str) -> Response:
        repairs = REPAIRS.of(gateway.stream(stream))
        if repairs is None or repairs.latest is None:
            abort(404, f"{stream} has had no repair.")
        return json_response(repairs.latest)

    @routes.post(f"{STREAM}/repair")
    def repair(stream: str) -> Response:
        who, body = gateway.tokens.require("operate"), read_body(RepairBody)
        if body.receiver is not None:
            gateway.receiver(stream, body.receiver)
        gateway.require_lease()
        gateway.require_state()
        request = RepairRequest(
            who,
            reason_of(body),
            resume=body.resume,
            force=body.force,
            delete_records=body.delete_records,
            to_topic=body.to_topic,
            wait=body.wait_seconds,
        )
        gateway.execute(stream, StartRepair(request, body.receiver))
        return latest_repair(stream)
