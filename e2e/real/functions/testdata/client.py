"""client.py URL CA TOKEN (send TOPIC | read TOPIC)

Sends the JSON array of messages on standard input, or prints all that a topic
holds as one.
"""
import json
import logging
import os
import sys

import pulsar

url, ca, token, verb, topic = sys.argv[1:]
client = pulsar.Client(url, tls_trust_certs_file_path=ca, authentication=pulsar.AuthenticationToken(token), logger=logging.getLogger())
if verb == "send":
    producer = client.create_producer(topic, schema=pulsar.schema.StringSchema(), block_if_queue_full=True)
    for text in json.load(sys.stdin):
        producer.send_async(text, lambda result, message_id: None)
    producer.flush()
else:
    reader, texts = client.create_reader(topic, pulsar.MessageId.earliest), []
    while reader.has_message_available():
        texts.append(reader.read_next().data().decode())
    json.dump(texts, sys.stdout)
client.close()
# The client's threads may abort an interpreter that shuts down in the usual way.
sys.stdout.flush()
os._exit(0)
