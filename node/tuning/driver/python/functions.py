"""Evaluates one of TuneD's ${f:...} functions."""

import log
from tuned.exceptions import TunedException
from tuned.profiles.functions.repository import Repository


def call(name, args):
    with log.collect() as lines:
        try:
            value = Repository().load_func(name).execute(args or [])
        except (ImportError, TunedException, ValueError) as error:
            lines.append((True, str(error)))
            value = None
    if value is None:
        return {"findings": [{"message": lines[0][1] if lines else "it has no value for these arguments"}]}
    return {"value": str(value)}
