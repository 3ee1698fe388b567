"""The running service: the engine, its workers, and their life cycle."""
