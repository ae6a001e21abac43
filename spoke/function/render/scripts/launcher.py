# Runs Pulsar's Python runtime, whose file and arguments follow, and makes up for what it lacks.
import os
import runpy
import sys

del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
import pulsar
import python_instance

authenticate, run = pulsar.Authentication.__init__, python_instance.PythonInstance.run


def authenticate_from_environment(self, plugin, parameters):
    if parameters == "from-the-environment":
        parameters = os.environ.get("clientAuthenticationParameters", "")
    authenticate(self, plugin, parameters)


def run_with_all_details(self):
    details, options = self.instance_config.function_details, {}
    # The runtime would only log this failure, and publish in the clear.
    producer = details.sink.producerSpec
    if any(field.name == "cryptoSpec" for field, _ in producer.ListFields()):
        if not hasattr(self, "get_crypto_reader") or self.get_crypto_reader(producer.cryptoSpec) is None:
            sys.exit("cannot load the key reader of output.producerConf.cryptoConfig")

    if details.source.negativeAckRedeliveryDelayMs:
        options["negative_ack_redelivery_delay_ms"] = details.source.negativeAckRedeliveryDelayMs
    retry = details.retryDetails
    if retry.maxMessageRetries:
        if not hasattr(pulsar, "ConsumerDeadLetterPolicy"):
            sys.exit("maxMessageRetry needs an image with pulsar-client 3.3 or later")
        options["dead_letter_policy"] = pulsar.ConsumerDeadLetterPolicy(retry.maxMessageRetries, retry.deadLetterTopic or None)

    subscribe = self.pulsar_client.subscribe
    self.pulsar_client.subscribe = lambda *args, **given: subscribe(*args, **dict(given, **options))
    run(self)


pulsar.Authentication.__init__ = authenticate_from_environment
python_instance.PythonInstance.run = run_with_all_details
runpy.run_path(sys.argv[0], run_name="__main__")
