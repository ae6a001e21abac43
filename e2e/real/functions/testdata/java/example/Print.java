package example;

import java.util.Map;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Sink;
import org.apache.pulsar.io.core.SinkContext;

/** Prints each message after the config's prefix. */
public class Print implements Sink<String> {
    private String prefix;

    @Override
    public void open(Map<String, Object> config, SinkContext context) {
        prefix = (String) config.get("prefix");
    }

    @Override
    public void write(Record<String> record) {
        System.out.println(prefix + record.getValue());
        record.ack();
    }

    @Override
    public void close() {}
}
