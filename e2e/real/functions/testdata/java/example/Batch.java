package example;

import java.util.Map;
import java.util.function.Consumer;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.BatchSource;
import org.apache.pulsar.io.core.BatchSourceTriggerer;
import org.apache.pulsar.io.core.SourceContext;

/** Writes the config's word once for each trigger. */
public class Batch implements BatchSource<String> {
    private String word, pending;

    @Override
    public void open(Map<String, Object> config, SourceContext context) {
        word = (String) config.get("word");
    }

    @Override
    public void discover(Consumer<byte[]> tasks) {
        tasks.accept(word.getBytes());
    }

    @Override
    public void prepare(byte[] task) {
        pending = new String(task);
    }

    @Override
    public Record<String> readNext() {
        String value = pending;
        pending = null;
        return value == null ? null : () -> value;
    }

    @Override
    public void close() {}

    /** Triggers as it starts. */
    public static class Once implements BatchSourceTriggerer {
        @Override
        public void init(Map<String, Object> config, SourceContext context) {}

        @Override
        public void start(Consumer<String> trigger) {
            trigger.accept("now");
        }

        @Override
        public void stop() {}
    }
}
