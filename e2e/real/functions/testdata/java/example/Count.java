package example;

import java.util.Map;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Source;
import org.apache.pulsar.io.core.SourceContext;

/** Writes the config's word with the numbers below its limit, and then waits. */
public class Count implements Source<String> {
    private String word;
    private int next, limit;

    @Override
    public void open(Map<String, Object> config, SourceContext context) {
        word = (String) config.get("word");
        limit = ((Number) config.get("limit")).intValue();
    }

    @Override
    public Record<String> read() throws InterruptedException {
        if (next == limit) {
            Thread.sleep(Long.MAX_VALUE);
        }
        String value = word + next++;
        return () -> value;
    }

    @Override
    public void close() {}
}
