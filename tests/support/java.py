"""Running Java with Kafka's jars, or with others that Maven has fetched beside them."""

from pathlib import Path

from tests.support import ROOT
from tests.support.process import run

JARS = ROOT / ".cache" / "kafka"

# These JVMs live for seconds on few cores, so a quick start is worth more than a fast steady state.
QUICK_START = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
QUICK_START += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]


def classpath(*more, jars=JARS):
    assert jars.is_dir(), f"The jars in {jars} are missing. `make test` fetches them."
    return ":".join(map(str, [jars / "*", *more]))


def java_command(main_class, *arguments, classes=(), jars=JARS, options=()):
    options = [*QUICK_START, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", *options]
    return ["java", *options, "-cp", classpath(*classes, jars=jars), main_class, *arguments]


def compile_java(name, folder, jars=JARS):
    """Compile NAME.java, which lies beside this file, into the folder."""
    source = Path(__file__).with_name(f"{name}.java")
    run("javac", "-proc:none", "-cp", classpath(jars=jars), "-d", folder, source)


def write_properties(path, properties):
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    return path
