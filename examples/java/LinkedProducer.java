import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.SecureRandom;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Utils;

/** Links the records that it sends to one topic, as docs/headers.md specifies. */
public final class LinkedProducer {
    private final Producer<byte[], byte[]> producer;
    private final String topic;
    private final String instance;
    private final Map<Integer, Long> revisions = new HashMap<>();

    public LinkedProducer(Producer<byte[], byte[]> producer, String name, String topic) {
        this.producer = producer;
        this.topic = topic;
        this.instance = "%s@%016x".formatted(name, new SecureRandom().nextLong());
    }

    /** A record whose future fails is a gap, even if it was never queued. */
    public synchronized Future<RecordMetadata> send(byte[] key, byte[] value) {
        // The partition that Kafka's Java producer chooses for a key.
        int partition = Utils.toPositive(Utils.murmur2(key)) % producer.partitionsFor(topic).size();
        long previous = revisions.getOrDefault(partition, -1L);
        long revision = Math.max(previous, 0) + 1;
        var record = new ProducerRecord<>(topic, partition, key, value);
        record.headers()
                .add("tlsync-origin", text(instance + "/" + partition))
                .add("tlsync-revision", text(revision))
                .add("tlsync-previous", text(previous))
                .add("tlsync-time", text(System.currentTimeMillis()));
        var future = producer.send(record);
        revisions.put(partition, revision);
        return future;
    }

    private static byte[] text(Object value) {
        return value.toString().getBytes(UTF_8);
    }

    /** Takes a broker and a topic, and sends each line of its input: a key, a space and a value. */
    public static void main(String[] arguments) {
        Map<String, Object> config = Map.of("bootstrap.servers", arguments[0], "enable.idempotence", true);
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(config, bytes, bytes)) {
            var linked = new LinkedProducer(producer, "shop", arguments[1]);
            new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines()
                    .map(line -> line.split(" ", 2))
                    .forEach(words -> linked.send(text(words[0]), text(words[1])));
        }
    }
}
