"""Running Java with Kafka's jars."""

from pathlib import Path

JARS = Path(__file__).parents[2] / ".cache" / "kafka"

# These JVMs live for seconds on few cores, so a quick start is worth more than a fast steady state.
QUICK_START = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
QUICK_START += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]


def classpath(*more):
    assert JARS.is_dir(), "Kafka's jars are missing. `make test` fetches them."
    return ":".join(map(str, [JARS / "*", *more]))


def java_command(main_class, *arguments, classes=()):
    warnings_only = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *QUICK_START, warnings_only, "-cp", classpath(*classes), main_class, *arguments]


def write_properties(path, properties):
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    return path
