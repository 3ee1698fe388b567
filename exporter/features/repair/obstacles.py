"""Why an offset cannot be moved, or records cannot be deleted, in words."""

from exporter.model.commands import Obstacle, ObstacleKind
from exporter.status.wording import listed

_OBSTACLES = {
    ObstacleKind.NO_GAP_TO_RESEND: "No open gap can be repaired by moving an offset.",
    ObstacleKind.NOT_CAUGHT_UP: "The sidecar has not caught up with the topic and the group."
    " Try again shortly.",
    ObstacleKind.NO_COMPLETE_OFFSET: "There is no offset from which nothing is missing: the senders"
    " must send again.",
    ObstacleKind.MOVE_DROPS_CHANGESETS: "Moving to offset {offset} would drop {what}.",
    ObstacleKind.MOVE_IS_BACKWARDS: "Its offset must move back, which deleting records cannot do.",
    ObstacleKind.POSITION_UNKNOWN: "The sidecar cannot tell where {receiver} stands.",
    ObstacleKind.DELETION_DROPS_CHANGESETS: "For {receiver}, deleting would drop {what}.",
}


def explain_obstacle(obstacle: Obstacle | None) -> str | None:
    if obstacle is None:
        return None
    what = "records that the sidecar has not read" if obstacle.origins else "its queue"
    if names := [origin for origin in obstacle.origins if origin is not None]:
        what = f"changesets of origin {listed(names)} that have no later copy"
    template = _OBSTACLES[obstacle.kind]
    return template.format(offset=obstacle.offset, receiver=obstacle.receiver, what=what)
