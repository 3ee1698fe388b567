import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.APPEND;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.regex.Pattern;
import javax.xml.stream.XMLInputFactory;
import javax.xml.stream.XMLStreamException;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Receives TL-Sync messages with Kafka's Java client.
 *
 * <p>Arguments: client properties file, topic, output file, and whether to check the order. The
 * output has an "origin revision" line for each applied changeset, and is also the checkpoint.
 */
public final class Receiver {
    private static final long BACK_OFF_MS = 200;
    private static volatile boolean running = true;

    private final Map<Long, Long> processed = new HashMap<>();
    private final Path output;
    private final boolean checksOrder;

    private static final class Refused extends Exception {
        Refused(String reason) {
            super(reason);
        }
    }

    /** A legacy message has no previous. */
    private record Changeset(long origin, long revision, Long previous) {
        private static final Pattern VERSION_2 = Pattern.compile("TL-Sync;2\\.\\d+\\.\\d+;");

        static Changeset decode(byte[] value) throws Refused {
            var text = new String(value, ISO_8859_1);
            var version = VERSION_2.matcher(text);
            boolean linked = version.lookingAt();
            if (!linked && text.startsWith("TL-Sync")) {
                throw new Refused("unreadable: unknown version");
            }
            try {
                var bytes = ByteBuffer.wrap(value).position(linked ? version.end() : 0);
                long origin = bytes.getLong();
                Long previous = linked ? Long.valueOf(bytes.getLong()) : null;
                var xml = new ByteArrayInputStream(value, bytes.position(), bytes.remaining());
                var reader = XMLInputFactory.newDefaultFactory().createXMLStreamReader(xml);
                reader.nextTag();
                long revision = Long.parseLong(reader.getAttributeValue(null, "rev"));
                while (reader.hasNext()) {
                    reader.next(); // Only reading to the end finds a truncated body.
                }
                return new Changeset(origin, revision, previous);
            } catch (BufferUnderflowException | NumberFormatException | XMLStreamException e) {
                throw new Refused("unreadable: " + e);
            }
        }
    }

    private Receiver(Path output, boolean checksOrder) throws IOException {
        this.output = output;
        this.checksOrder = checksOrder;
        for (var line : Files.readAllLines(output)) {
            var fields = line.split(" ");
            processed.put(Long.valueOf(fields[0]), Long.valueOf(fields[1]));
        }
    }

    /** The order rule: true to apply, false to skip a duplicate. */
    private boolean isNext(Changeset changeset) throws Refused {
        long last = processed.getOrDefault(changeset.origin, -1L);
        if (changeset.revision <= last) {
            return false;
        }
        if (changeset.previous == null || changeset.previous == last) {
            return true;
        }
        throw new Refused("out of order: " + changeset + " after " + last);
    }

    private void apply(ConsumerRecords<byte[], byte[]> batch) throws Refused, IOException {
        for (var record : batch) {
            if (record.value() == null) {
                continue;
            }
            var changeset = Changeset.decode(record.value());
            if (!checksOrder || isNext(changeset)) {
                Files.writeString(output, changeset.origin + " " + changeset.revision + "\n", APPEND);
                processed.put(changeset.origin, changeset.revision);
            }
        }
    }

    private void receiveBatch(KafkaConsumer<byte[], byte[]> consumer) throws Refused, IOException {
        var batch = consumer.poll(Duration.ofMillis(100));
        if (batch.isEmpty()) {
            return;
        }
        try {
            apply(batch);
            consumer.commitSync();
        } catch (Refused refused) {
            batch.partitions().forEach(p -> consumer.seek(p, batch.records(p).get(0).offset()));
            throw refused;
        }
    }

    /** Lets the consumer leave its group on SIGTERM. */
    private static void finishOnShutdown(Thread main) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            running = false;
            try {
                main.join();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }));
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        var properties = new Properties();
        try (var file = Files.newBufferedReader(Path.of(args[0]))) {
            properties.load(file);
        }
        var receiver = new Receiver(Path.of(args[2]), Boolean.parseBoolean(args[3]));
        var bytes = new ByteArrayDeserializer();
        finishOnShutdown(Thread.currentThread());
        try (var consumer = new KafkaConsumer<>(properties, bytes, bytes)) {
            consumer.subscribe(List.of(args[1]));
            while (running) {
                try {
                    receiver.receiveBatch(consumer);
                } catch (Refused | KafkaException e) {
                    System.out.println("Will retry: " + e.getMessage());
                    Thread.sleep(BACK_OFF_MS);
                }
            }
        }
    }
}
