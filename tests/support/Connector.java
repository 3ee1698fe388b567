import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs Debezium's engine, and writes each event through Kafka Connect's converter to a topic without
 * schemas, and to any second topic with them. While the file "skip-offsets" exists, it saves no offsets.
 *
 * <p>Arguments: the engine's properties, the producer's, and the topics.
 */
public class Connector {
    public static void main(String[] arguments) throws Exception {
        var bytes = new ByteArraySerializer();
        var producer = new KafkaProducer<>(load(arguments[1]), bytes, bytes);
        var converters = new HashMap<>(Map.of(arguments[2], converter(false)));
        if (arguments.length > 3) {
            converters.put(arguments[3], converter(true));
        }
        var engine = DebeziumEngine.create(Connect.class)
            .using(load(arguments[0]))
            .notifying((events, committer) -> {
                boolean saves = !Files.exists(Path.of("skip-offsets"));
                for (var event : events) {
                    converters.forEach((topic, json) -> producer.send(convert(event.value(), topic, json)));
                    producer.flush();
                    if (saves) {
                        committer.markProcessed(event);
                    }
                }
                if (saves) {
                    committer.markBatchFinished();
                }
            })
            .build();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                engine.close();
            } catch (Exception error) {
                error.printStackTrace();
            }
        }));
        engine.run();
    }

    static ProducerRecord<byte[], byte[]> convert(SourceRecord record, String topic, JsonConverter json) {
        return new ProducerRecord<>(
            topic,
            json.fromConnectData(topic, record.keySchema(), record.key()),
            json.fromConnectData(topic, record.valueSchema(), record.value()));
    }

    static JsonConverter converter(boolean schemas) {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", schemas), false);
        return converter;
    }

    static Properties load(String path) throws Exception {
        var properties = new Properties();
        try (var reader = new FileReader(path)) {
            properties.load(reader);
        }
        return properties;
    }
}
