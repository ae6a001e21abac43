package example;

import org.apache.pulsar.functions.api.Context;
import org.apache.pulsar.functions.api.Function;

/** Answers with the message in capitals, the user config's suffix, and a secret. */
public class Transform implements Function<String, String> {
    @Override
    public String process(String input, Context context) {
        if (input.equals("poison")) {
            context.getLogger().info("refusing poison");
            throw new IllegalArgumentException(input);
        }
        return input.toUpperCase() + context.getUserConfigValueOrDefault("suffix", "") + context.getSecret("seal");
    }
}
