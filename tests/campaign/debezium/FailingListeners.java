import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.springframework.context.annotation.*;
import org.springframework.core.env.Environment;
import org.springframework.kafka.annotation.*;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.*;
import org.springframework.kafka.listener.*;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.FixedBackOff;

/** Listeners that give up on a record in each of Spring Kafka's ways. Needs -Dbootstrap. */
@Configuration
@EnableKafka
public class FailingListeners {
    public static void main(String[] arguments) {
        new AnnotationConfigApplicationContext(FailingListeners.class);
    }

    @KafkaListener(topics = "plain", groupId = "fails-always")
    void failAlways(String value) {
        throw new IllegalStateException(value);
    }

    @KafkaListener(topics = "plain", groupId = "fails-once")
    void failOnce(String value) {
        if (value.equals("Secret 1")) throw new ArithmeticException(value);
    }

    @KafkaListener(topics = "keys", groupId = "reads-keys")
    void readKeys(String value) {}

    @RetryableTopic(attempts = "2", autoCreateTopics = "false", autoStartDltHandler = "false")
    @KafkaListener(topics = "retried", groupId = "retries")
    void retry(String value) {
        throw new UnsupportedOperationException(value);
    }

    @Bean
    KafkaTemplate<Object, Object> kafkaTemplate(Environment environment) {
        Serializer<Object> any = (topic, data) ->
            data instanceof String text ? text.getBytes() : (byte[]) data;
        Map<String, Object> config = Map.of("bootstrap.servers", environment.getProperty("bootstrap"));
        return new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(config, any, any));
    }

    @Bean
    ConcurrentKafkaListenerContainerFactory<Object, Object> kafkaListenerContainerFactory(
            Environment environment, KafkaTemplate<Object, Object> template) {
        var factory = new ConcurrentKafkaListenerContainerFactory<Object, Object>();
        factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(Map.of(
            "bootstrap.servers", environment.getProperty("bootstrap"),
            "auto.offset.reset", "earliest",
            "key.deserializer", ErrorHandlingDeserializer.class,
            ErrorHandlingDeserializer.KEY_DESERIALIZER_CLASS, IntegerDeserializer.class,
            "value.deserializer", StringDeserializer.class)));
        var recoverer = new DeadLetterPublishingRecoverer(
            template, (record, error) -> new TopicPartition(record.topic() + "-dlt", 0));
        factory.setCommonErrorHandler(new DefaultErrorHandler(recoverer, new FixedBackOff(0, 0)));
        return factory;
    }

    @Bean
    TaskScheduler scheduler() {
        return new ThreadPoolTaskScheduler();
    }
}
