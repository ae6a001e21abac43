package example;

import org.apache.pulsar.functions.api.Context;
import org.apache.pulsar.functions.api.Function;

/** Answers with the message, and how often the state store has counted it. */
public class Tally implements Function<String, String> {
    @Override
    public String process(String input, Context context) {
        context.incrCounter(input, 1);
        return input + "=" + context.getCounter(input);
    }
}
