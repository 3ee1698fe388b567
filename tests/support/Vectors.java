import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.apache.kafka.common.header.internals.RecordHeaders;

/** Prints the example receiver's verdict for each case of a file of vectors. */
public class Vectors {
    public static void main(String[] arguments) throws Exception {
        List<String> lines = Files.readAllLines(Path.of(arguments[0]));
        String[] names = lines.get(0).split(",");
        for (String line : lines.subList(1, lines.size())) {
            String[] fields = line.split(",");
            var headers = new RecordHeaders();
            for (int index = 1; index <= 4; index++) {
                if (!fields[index].isEmpty()) {
                    headers.add("tlsync-" + names[index], fields[index].getBytes(UTF_8));
                }
            }
            Long applied = fields[0].isEmpty() ? null : Long.valueOf(fields[0]);
            try {
                var verdict = LinkedReceiver.verdict(applied, LinkedReceiver.decode(headers, 3));
                System.out.println(verdict.name().toLowerCase(Locale.ROOT));
            } catch (IllegalArgumentException error) {
                System.out.println("unreadable");
            }
        }
    }
}
