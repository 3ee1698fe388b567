"""Apache Flink and Kafka Streams, as receivers of records whose values are "row REVISION"."""

import re

from tests.support.java import JARS, compile_java, java_command, write_properties
from tests.support.process import Process
from tests.support.topic import Topic


class _Processor(Process):
    def __init__(self, folder, main_class, jars, arguments):
        options = [f"-Djava.io.tmpdir={folder}"]
        command = java_command(main_class, *arguments, classes=[folder], jars=jars, options=options)
        super().__init__(folder, command)
        compile_java(main_class, folder, jars)

    def applied(self):
        return [int(revision) for revision in re.findall(r"Applied> row (\d+)", self.log)]


class FlinkJob(_Processor):
    """Assigns its partitions, and commits after each checkpoint without joining its group."""

    def __init__(self, folder, group):
        arguments = [group.topic.name, "kafka.properties", "flink.properties"]
        super().__init__(folder, "FlinkJob", JARS.with_name("flink"), arguments)
        hosts = ("jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address")
        flink = dict.fromkeys(hosts, "127.0.0.1") | {"execution.checkpointing.interval": "300ms"}
        kafka = {"group.id": group.name, "isolation.level": "read_committed"}
        write_properties(folder / "flink.properties", flink)
        write_properties(folder / "kafka.properties", group.topic.kafka.java_config() | kafka)


class StreamsApplication(_Processor):
    """Writes and commits in transactions, and purges what it has read of its repartition topic."""

    def __init__(self, folder, group, protocol="classic"):
        arguments = [group.topic.name, "streams.properties"]
        super().__init__(folder, "StreamsApplication", JARS.with_name("streams"), arguments)
        streams = {
            "application.id": group.name,
            "group.protocol": protocol,
            "processing.guarantee": "exactly_once_v2",
            "repartition.purge.interval.ms": 500,
            "transaction.timeout.ms": 120_000,  # Or on a busy machine it would apply some twice.
        }
        write_properties(folder / "streams.properties", group.topic.kafka.java_config() | streams)
        repartition = Topic(group.topic.kafka, partitions=group.topic.partitions)
        repartition.name = f"{group.name}-rows-repartition"
        self.repartition_group = repartition.group(group.receiver)
        self.repartition_group.name = group.name
