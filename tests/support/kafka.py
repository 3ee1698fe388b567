"""Apache Kafka in KRaft mode."""

import shutil
import socket
import uuid
from contextlib import ExitStack

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.java import java_command, write_properties
from tests.support.ports import free_port
from tests.support.process import Process, run
from tests.support.waiting import wait_for

CONTROLLER_ID = 100

# Automatic topic creation stays on, so that a client that creates topics by accident is caught.
QUICK_AND_SMALL = {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.streams.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 6000,
    "metadata.max.idle.interval.ms": 0,
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 200,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 2**22,
    "log.index.size.max.bytes": 2**16,
}


def result(futures):
    """The outcome of an admin request about one thing."""
    (future,) = futures.values()
    return future.result(timeout=30)


class Node(Process):
    def __init__(self, folder, port, properties, java_options=(), classes=()):
        self.port = port
        self._data = folder / "data"
        self._properties = folder / "server.properties"
        command = java_command(
            "kafka.Kafka", self._properties, classes=classes, options=java_options
        )
        super().__init__(folder, command)
        write_properties(self._properties, properties | {"log.dirs": self._data})

    def format(self, cluster_id, options):
        shutil.rmtree(self._data, ignore_errors=True)
        arguments = ["format", "--config", self._properties, "--cluster-id", cluster_id, *options]
        run(*java_command("kafka.tools.StorageTool", *arguments))

    def is_ready(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True


class Kafka:
    """A cluster whose `brokers`, by id from 1, can be stopped, killed and started one by one.

    A lone broker is its own controller. Several get a separate one, which outlives any of them.
    """

    protocol = "PLAINTEXT"
    format_options = java_options = classes = ()

    def __init__(self, folder, *, brokers=1, properties=None, listeners=None):
        """`listeners` are more of them for a lone broker: the protocol of each, by name."""
        self.folder = folder
        self._protocols = {"CLIENT": self.protocol, **(listeners or {})}
        self.ports = {name: free_port() for name in listeners or {}}
        self._controller_port = free_port()
        replicas = min(brokers, 3)
        self._properties = {
            **QUICK_AND_SMALL,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            **(properties or {}),
        }
        if brokers == 1:
            self.brokers = {1: self._node(1, "broker,controller", controller_id=1)}
            self._nodes = [self.brokers[1]]
        else:
            self.brokers = {n: self._node(n, "broker") for n in range(1, brokers + 1)}
            self._nodes = [self._node(CONTROLLER_ID, "controller"), *self.brokers.values()]
        self.bootstrap = ",".join(f"127.0.0.1:{node.port}" for node in self.brokers.values())

    def _node(self, node_id, roles, controller_id=CONTROLLER_ID):
        ports = {}
        if "broker" in roles:
            ports |= {"CLIENT": free_port(), "INTERNAL": free_port(), **self.ports}
        if "controller" in roles:
            ports |= {"CONTROLLER": self._controller_port}
        protocols = self._protocols | {"INTERNAL": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
        properties = {
            "node.id": node_id,
            "process.roles": roles,
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "inter.broker.listener.name": "INTERNAL",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"{controller_id}@127.0.0.1:{self._controller_port}",
        }
        port = ports.get("CLIENT", self._controller_port)
        folder = self.folder / f"node-{node_id}"
        return Node(folder, port, properties | self._properties, self.java_options, self.classes)

    def __enter__(self):
        with ExitStack() as cleanup:
            for node in self._nodes:
                cleanup.callback(node.close)
            cleanup.callback(self._drop_admin)
            self.wipe()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def client_config(self):
        """librdkafka properties that may do everything."""
        return {"bootstrap.servers": self.bootstrap}

    def java_config(self):
        """The same for the Java client."""
        return {"bootstrap.servers": self.bootstrap}

    def own_client_config(self):
        """For the tests' own clients, which must create nothing by accident either."""
        return self.client_config() | {
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 200,
            "log_level": 2,
        }

    def start(self):
        """Start every node that is down, and wait until all brokers serve."""
        for node in self._nodes:
            if not node.running:
                node.launch()
        for node in self._nodes:
            node.wait_until_ready()
        self.admin = AdminClient(self.own_client_config())
        wait_for(self.live_brokers, equals=set(self.brokers), timeout=60, ignoring=[KafkaException])

    def stop(self):
        # The controller goes last, because a broker needs its permission to shut down.
        for node in reversed(self._nodes):
            node.stop()

    def kill(self):
        for node in self._nodes:
            node.kill()

    def wipe(self):
        """Come back on the same ports as a new, empty cluster."""
        self.kill()
        self.cluster_id = uuid.uuid4().hex[:21] + "A"  # 16 bytes in base64, with no leading dash.
        for node in self._nodes:
            node.format(self.cluster_id, self.format_options)
        self.start()

    def live_brokers(self):
        return set(self.admin.list_topics(timeout=5).brokers)

    def topics(self):
        return set(self.admin.list_topics(timeout=30).topics)

    def groups(self):
        listing = self.admin.list_consumer_groups().result(timeout=30)
        assert not listing.errors
        return {group.group_id for group in listing.valid}

    def consumer_groups_tool(self, *arguments):
        return self._tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", arguments)

    def leader_election_tool(self, *arguments):
        return self._tool("org.apache.kafka.tools.LeaderElectionCommand", arguments)

    def configs_tool(self, *arguments):
        return self._tool("kafka.admin.ConfigCommand", arguments)

    def _tool(self, main_class, arguments):
        config = write_properties(self.folder / "tool.properties", self.java_config())
        connection = ["--bootstrap-server", self.bootstrap, "--command-config", config]
        return run(*java_command(main_class, *connection, *arguments))

    def _drop_admin(self):
        self.admin = None  # Or it would try to reconnect for the rest of the test run.
