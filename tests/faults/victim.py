"""A check that is killed, or loses its connection, at a point chosen by a seed.

usage: victim.py SEED SECONDS ARGUMENTS...     SECONDS is about how long a commit takes on a server

Its first snapshot comes pickled on standard input. Reading changes nothing, and the test server takes
seconds to compile that procedure for a new connection.
"""

import os
import pickle
import random
import sys
import threading
import time

from jobguard.cli import connection
from jobguard.cli.main import main
from jobguard.embedded.sqlite.backend import Sqlite

chance, commit_seconds = random.Random(sys.argv[1]), float(sys.argv[2])
how, when = chance.choice(["kill", "cut"]), chance.choice(["before", "during", "during", "during", "after"])
open_backend = connection.open_backend


def sabotaged(*arguments, **options):
    backend = open_backend(*arguments, **options)
    call, struck, read = backend.call, [], [pickle.load(sys.stdin.buffer)]
    if isinstance(backend, Sqlite):
        cut = backend.close if when != "during" else backend.cancel
    else:
        spid, other = backend.query("SELECT @@SPID AS spid")[0]["spid"], backend.another(10)

        def cut():
            other.query(f"KILL {spid};")

    def strike():
        os._exit(137) if how == "kill" else cut()

    def commit(procedure, /, **given):
        if procedure == "jobguard.snapshot" and read:
            return read.pop()
        if procedure != "jobguard.commit_decision" or struck:
            return call(procedure, **given)
        struck.append(time.monotonic())
        if when == "before":
            strike()
        elif when == "during" and isinstance(backend, Sqlite):
            countdown = iter(range(chance.randrange(60), -1000, -1))
            backend.session.connection.set_trace_callback(lambda statement: next(countdown) or strike())
        elif when == "during":
            timer = threading.Timer(chance.uniform(0, commit_seconds), strike)
            timer.daemon = True
            timer.start()
        results = call(procedure, **given)
        if when == "after":
            strike()
            return call(procedure, **given)
        return results

    backend.call = commit
    return backend


connection.open_backend = sabotaged
print(how, when, file=sys.stderr, flush=True)
os._exit(main(sys.argv[3:]))
