"""What the sidecar does, in any order and with any delay."""


def pass_time(scene):
    scene.replicate()
    scene.finish_rounds(scene.checkpoints)
    scene.tick(seconds := scene.dice.choice([1, 1, 12, 40, 150]))
    return f"{seconds} s pass"


def advance_poll(scene):
    return _advance(scene, "poll", scene.poll_round)


def advance_checkpoint(scene):
    name = scene.dice.choice(list(scene.checkpoints) or ["none"])
    return name != "none" and _advance(scene, name, lambda: scene.checkpoint_round(name))


def advance_tail(scene):
    partition, most = scene.pick_partition(), scene.dice.choice([1, 2, 100])
    if scene.stream and scene.dice.random() < 0.2:
        scene.fetches += scene.fetched(partition, most)
        return f"the tail fetches up to {most} of partition {partition}, and is slow to tell"
    is_read = scene.stream and scene.fetch(partition, most)
    return is_read and f"the tail reads up to {most} of partition {partition}"


def take_turn(scene):
    return scene.stream and (scene.evaluate() or "the ledger is reviewed and saved")


def catch_up(scene):
    if scene.stream:
        scene.finish_rounds()
        scene.settle(rounds=1)
    return scene.stream and "the sidecar polls, tails, reads checkpoints and reviews"


def kill_or_start(scene):
    if scene.stream is None:
        scene.start()
        return "the sidecar starts"
    scene.kill()
    scene.rounds, scene.fetches = {}, []
    scene.facts.unsaved.clear()
    return "the sidecar is killed"


def _advance(scene, name, begin):
    if scene.stream is None:
        return None
    steps = scene.rounds.pop(name, None) or begin()
    for read in steps:
        if scene.dice.random() < 0.4:
            scene.rounds[name] = steps
            return f"a round ({name}) pauses after: {read}"
    return f"a round ({name}) ends"
