package example;

import java.util.Map;
import org.apache.pulsar.functions.instance.state.PulsarMetadataStateStoreProviderImpl;

/** Keeps state in the metadata store that the state service's URL names. */
public class Store extends PulsarMetadataStateStoreProviderImpl {
    @Override
    public void init(Map<String, Object> config) throws Exception {
        super.init(Map.of("METADATA_URL", config.get("stateStorageServiceUrl")));
    }
}
