"""Runs TuneD's plugins and functions on a node, for Hubward's agent.

Reads one input and writes its outputs, each as a line of JSON. driver.go
defines both. Ends when its input is closed, and undoes nothing then.
"""

import json
import os
import select
import sys

import bootfiles
import engine
import functions
import node
import originals
import state

# Seconds between looks for changes by hand. Some plugins start a program for
# each look.
WATCH_INTERVAL = 5


def main():
    params = json.loads(sys.stdin.buffer.readline())
    to_agent = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    # Scripts inherit these two, and must not read or write the agent's lines.
    from_agent = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(**fields):
        print(json.dumps(fields), file=to_agent)

    if "function" in params:
        node.enter(params["root"], params["mounts"], {})
        send(**functions.call(**params["function"]))
        return

    node.enter(params["root"], params["mounts"], {state.STATE_DIR: params["state"], state.BACKUP_DIR: params["backup"]})
    sections = params["request"]["sections"] or []
    bootfiles.write_atomically()
    shared = originals.SharedOriginals()
    tuning = engine.Engine(params["request"]["bootID"], params.get("expectState", False))
    tuning.converge(sections, params.get("retry", []))
    send(findings=tuning.findings(), originals=shared.take_writes(), stateLost=tuning.state_lost)

    while sections and not select.select([from_agent], [], [], WATCH_INTERVAL)[0]:
        findings = tuning.findings()
        repairs, writes = tuning.repair(), shared.take_writes()
        if repairs or writes or findings != tuning.findings():
            send(findings=tuning.findings(), repairs=repairs, originals=writes)
    tuning.close()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(f"{type(error).__name__}: {error}".replace("\n", " "), file=sys.stderr, flush=True)
        os._exit(1)
    # TuneD's threads end only through a rollback, so they are not waited for.
    os._exit(0)
