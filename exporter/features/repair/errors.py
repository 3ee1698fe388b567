"""The two ways in which a step of a repair ends early."""


class RepairError(Exception):
    """A repair cannot go on. The message is a sentence for people, and holds no payload."""


class Interrupted(Exception):
    """The sidecar is stopping or is no longer the leader, or another repair has begun."""
