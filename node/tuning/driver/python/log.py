"""Collects what TuneD logs, since that is the only way in which it reports."""

import contextlib
import logging

import tuned.logs  # noqa: F401 (sets up the logger's class)

# TuneD logs these as mere information, though each means that it skipped a setting.
SKIPS = ("verify: skipped", "will be ignored")

# And it logs these as less than errors, though each means that it could not do as asked.
ERRORS = ("Unknown option", "skipping plugin", "cannot find grub.cfg", "cannot patch", "will not be applied", "Incorrect", "Invalid",
          "None of the")


class Lines(list):
    """Pairs of is_error and a message, for each line worth reporting."""

    # Whether TuneD has compared a value and found it right.
    passed = False


class Collector(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = Lines()

    def emit(self, record):
        message = record.getMessage().strip().removeprefix("BUG: ")
        if message.startswith("Traceback"):
            return
        self.lines.passed |= message.startswith("verify: passed")
        is_error = record.levelno in (logging.ERROR, logging.CRITICAL) or any(text in message for text in ERRORS)
        if is_error or record.levelno >= logging.WARNING or any(text in message for text in SKIPS):
            self.lines.append((is_error, message))


@contextlib.contextmanager
def collect():
    """Yields the Lines that are logged meanwhile."""
    logger = logging.getLogger("tuned")
    collector = Collector()
    handlers, logger.handlers = logger.handlers, [collector]
    try:
        yield collector.lines
    finally:
        logger.handlers = handlers
