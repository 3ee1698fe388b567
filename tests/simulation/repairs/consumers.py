"""The three kinds of group that a replay must leave right. Each knows what it holds."""

from tests.support.world import receiver


class Consumer:
    """Applies every record that it reads, so a copy that it did not need harms it."""

    def __init__(self, name, scene, has_brake):
        self.name, self._scene, self.has_brake = name, scene, has_brake
        self.group = None
        self.is_away = self.is_braked = False
        self.applied = []
        self.has_skipped = False  # From a commit before a truncation.
        self.has_skipped_to_end = False  # By auto.offset.reset=latest.
        self._stale = {}  # By partition: such a commit, the truncation, and whether it knows.

    def settings(self):
        brakes = {"brake": "brake"} if self.has_brake else {}
        return receiver(self.name, brakes=brakes, **self.kind)

    kind = {"checks_order": False}  # noqa: RUF012

    @property
    def is_running(self):
        return not (self.is_away or self.is_braked)

    @property
    def _resets_to_latest(self):
        """One that checks order would halt at the next link, and no loss would be silent."""
        return self._scene.offset_reset == "latest" and not self.kind["checks_order"]

    def step(self, most):
        self.group.members = int(self.is_running)
        commits = self.group.commits
        self._stale = {p: each for p, each in self._stale.items() if commits.get(p) == each[0]}
        for partition, log in enumerate(self._scene.kafka.partitions if self.is_running else ()):
            commit = self.group.commits.get(partition, 0)
            stale, truncated_at, has_noticed = self._stale.get(partition, (None, 0, False))
            if commit == stale and (has_noticed or commit > log.end):
                self._stale[partition], commit = (stale, truncated_at, True), truncated_at
            elif commit == stale:
                self.has_skipped = True
            is_valid = partition in commits and log.start <= commit <= log.end
            if self._resets_to_latest and not is_valid:
                if log.start < log.end:
                    self._scene.trace.append(("latest", self.name))
                    self.has_skipped_to_end = True
                commit = commits[partition] = log.end
            for record in self._scene.records(partition, commit)[:most]:
                if not self.apply(record):
                    break
                self.group.commits[partition] = record.offset + 1
                self._stale.pop(partition, None)

    def notice_truncation(self, partition, offset):
        """A client that runs goes back to it. One that starts later may skip from its commit."""
        commit = self.group.commits.get(partition, 0)
        stale, earlier, _ = self._stale.get(partition, (None, 0, False))
        if commit > offset:
            self._stale[partition] = (
                commit,
                min(offset, earlier if stale == commit else offset),
                self.is_running,
            )

    def notice_move(self, partitions):
        """Even to the very offset of a commit from before a truncation."""
        self._stale = {p: each for p, each in self._stale.items() if p not in partitions}

    def apply(self, record):
        self.applied.append(record.value)
        return True

    def is_whole(self, sent):
        return self.is_unharmed(sent) and len(self.applied) == len(sent)

    def is_unharmed(self, sent):
        """It may lack records, but has none twice, and none out of its origin's order."""
        origins, latest = {each.value: each.key.split()[0] for each in sent}, {}
        for value in self.applied:
            if int(value) <= latest.get(origins[value], 0):
                return False
            latest[origins[value]] = int(value)
        return True


class Upserting(Consumer):
    kind = {"checks_order": False, "idempotent": True}  # noqa: RUF012

    def is_whole(self, sent):
        keys = {each.value: each.key for each in sent}
        return {keys[v]: v for v in self.applied} == {each.key: each.value for each in sent}

    def is_unharmed(self, sent):
        """Of each key, it has last applied the newest record that it has ever read."""
        by_value = {each.value: each for each in sent}
        newest = sorted(self.applied, key=lambda value: by_value[value].number)
        return {by_value[v].key: v for v in self.applied} == {by_value[v].key: v for v in newest}


class Ordered(Consumer):
    kind = {"checks_order": True}  # noqa: RUF012

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._processed = {}

    def apply(self, record):
        changeset = self._scene.changeset_of(record.headers)
        last = self._processed.get(changeset.origin, -1)
        if changeset.revision <= last:
            return True
        if changeset.previous != last:
            return False
        self._processed[changeset.origin] = changeset.revision
        return super().apply(record)

    def is_unharmed(self, sent):
        return len(self.applied) == len(set(self.applied))
