import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Checks the link of each record, as docs/headers.md specifies, and halts at a gap. */
public final class LinkedReceiver {
    public enum Verdict { APPLY, DUPLICATE, MISSING, INCONSISTENT }

    public record Link(String origin, long revision, Long previous, Long time) {}

    private static final Pattern NUMBER = Pattern.compile("\\s*(-?[0-9]{1,20})\\s*");
    private static final long MAX_TIME = 253_402_300_799_999L;

    /** Throws IllegalArgumentException for a record that is unreadable. */
    public static Link decode(Headers headers, int partition) {
        String origin = text(headers, "tlsync-origin");
        origin = origin == null ? "partition-" + partition : origin;
        Long revision = number(headers, "tlsync-revision", 0, Long.MAX_VALUE);
        if (revision == null || origin.isEmpty() || origin.codePoints().count() > 255) {
            throw new IllegalArgumentException("The record has no revision, or a bad origin");
        }
        Long previous = number(headers, "tlsync-previous", -1, Long.MAX_VALUE);
        return new Link(origin, revision, previous, number(headers, "tlsync-time", 0, MAX_TIME));
    }

    /** `applied` is the origin's last applied revision, or null. */
    public static Verdict verdict(Long applied, Link link) {
        Long previous = link.previous();
        if (applied == null) {
            return previous == null || previous == -1 ? Verdict.APPLY : Verdict.MISSING;
        }
        if (link.revision() <= applied) {
            return Verdict.DUPLICATE;
        }
        if (previous == null || previous.equals(applied)) {
            return Verdict.APPLY;
        }
        return applied < previous && previous < link.revision() ? Verdict.MISSING : Verdict.INCONSISTENT;
    }

    private static String text(Headers headers, String name) {
        var header = headers.lastHeader(name);
        if (header != null && header.value() == null) {
            throw new IllegalArgumentException(name + " is null");
        }
        try {
            return header == null ? null : UTF_8.newDecoder().decode(ByteBuffer.wrap(header.value())).toString();
        } catch (CharacterCodingException error) {
            throw new IllegalArgumentException(name + " is not UTF-8");
        }
    }

    private static Long number(Headers headers, String name, long min, long max) {
        String text = text(headers, name);
        if (text == null) {
            return null;
        }
        var match = NUMBER.matcher(text);
        if (match.matches()) {
            long number = Long.parseLong(match.group(1));
            if (min <= number && number <= max) {
                return number;
            }
        }
        throw new IllegalArgumentException(name + " is not a number from " + min + " to " + max);
    }

    /** Takes a broker, a topic and a group, and prints the key and value of each record it applies. */
    public static void main(String[] arguments) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", arguments[0], "group.id", arguments[2], "enable.auto.commit", false,
                "auto.offset.reset", "earliest", "isolation.level", "read_committed");
        // A real receiver reads and writes this in the database transaction that writes its data.
        Map<String, Long> applied = new HashMap<>();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(arguments[1]));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    Link link = decode(record.headers(), record.partition());
                    Verdict verdict = verdict(applied.get(link.origin()), link);
                    if (verdict == Verdict.APPLY) {
                        System.out.println(record.key() + " " + record.value());
                        applied.put(link.origin(), link.revision());
                    } else if (verdict != Verdict.DUPLICATE) {
                        throw new IllegalStateException("Gap (" + verdict + ") before " + link);
                    }
                    var partition = new TopicPartition(record.topic(), record.partition());
                    consumer.commitSync(Map.of(partition, new OffsetAndMetadata(record.offset() + 1)));
                }
            }
        }
    }
}
