"""Runs Python with PyIceberg already imported, which takes longer than most tests do.

`warm.py --listen SOCKET` forks for each caller, until its own input ends. `warm.py SOCKET ARGUMENT…` then stands for
`python ARGUMENT…`, with a script or -c.
"""

import json
import os
import socket
import sys

STREAMS = [0, 1, 2]


def call(path: str, arguments: list[str]) -> int:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(path)
        socket.send_fds(link, [b"\0"], STREAMS)
        link.sendall(json.dumps([arguments, dict(os.environ)]).encode() + b"\n")
        return int(link.recv(8) or 1)


def run(link: socket.socket) -> int:
    import runpy
    import traceback

    for theirs, own in zip(socket.recv_fds(link, 1, len(STREAMS))[1], STREAMS):
        os.dup2(theirs, own)
    sys.argv, variables = json.loads(link.makefile().readline())
    os.environ.clear()
    os.environ.update(variables)
    try:
        if sys.argv[0] == "-c":
            exec(sys.argv.pop(1), {"__name__": "__main__"})
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        return 1 if end.code else 0
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def listen(path: str) -> None:
    import gc
    import select
    import signal

    # A process with threads cannot fork safely.
    os.environ.update(OPENBLAS_NUM_THREADS="1", JE_ARROW_MALLOC_CONF="background_thread:false")
    import pyarrow.dataset
    import pyiceberg.catalog.rest
    import pyiceberg.catalog.sql
    import pyiceberg.io.pyarrow

    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(path, family=socket.AF_UNIX) as server:
        print("ready", flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as link:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    status = run(link)
                    sys.stdout.flush()
                    link.sendall(b"%d" % status)
                    os._exit(0)


if sys.argv[1] == "--listen":
    listen(sys.argv[2])
else:
    sys.exit(call(sys.argv[1], sys.argv[2:]))
