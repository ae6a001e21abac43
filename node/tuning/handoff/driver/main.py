"""Runs TuneD's plugins and functions on a node, for Hubward's agent.

Reads one question as a line of JSON, and writes each answer as one. driver.go
defines both. Ends when its input is closed, and undoes nothing then.
"""

import json
import os
import select
import sys

import beneath
import bootfiles
import engine
import functions
import node
import state

# Seconds between looks for changes by hand. Some plugins start a program for
# each look.
WATCH_INTERVAL = 5


def main():
    question = json.loads(sys.stdin.buffer.readline())
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    # Scripts inherit these two, and must not read or write the agent's lines.
    questions = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def answer(**fields):
        print(json.dumps(fields), file=answers)

    if "function" in question:
        node.enter(question["root"], question["mounts"], {})
        answer(**functions.call(**question["function"]))
        return

    node.enter(question["root"], question["mounts"], {state.STATE_DIR: question["state"], state.BACKUP_DIR: question["backup"]})
    sections = question["request"]["sections"] or []
    bootfiles.write_atomically()
    shared = beneath.Beneath()
    tuning = engine.Engine(question["request"]["bootID"], question.get("expectState", False))
    tuning.converge(sections, question.get("retry", []))
    answer(findings=tuning.findings(), beneath=shared.take_news(), stateLost=tuning.state_lost)

    while sections and not select.select([questions], [], [], WATCH_INTERVAL)[0]:
        findings = tuning.findings()
        repairs, news = tuning.repair(), shared.take_news()
        if repairs or news or findings != tuning.findings():
            answer(findings=tuning.findings(), repairs=repairs, beneath=news)
    tuning.close()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(f"{type(error).__name__}: {error}".replace("\n", " "), file=sys.stderr, flush=True)
        os._exit(1)
    # TuneD's threads end only through a rollback, so they are not waited for.
    os._exit(0)
