# A sink connector, applied by hand on one cluster. Its namespace there needs
# the ConfigMap pulsar, as in function-java.yaml, and the Secret search-login.
apiVersion: spoke.hubward.dev/v1alpha1
kind: Function
metadata:
  name: search-index
  namespace: default
spec:
  image: example.com/pulsar-io-elastic-search:3.3.6
  className: org.apache.pulsar.io.elasticsearch.ElasticSearchSink
  java: {jar: connectors/pulsar-io-elastic-search-3.3.6.nar}
  input: {topics: [persistent://public/default/enriched]}
  sink:
    sinkConfig:
      elasticSearchUrl: http://search.example.com:9200
      indexName: orders
  secretsMap:
    password: {path: search-login, key: password}
  pulsar: {pulsarConfig: pulsar}
