"""A process that has the imports and the kernels loaded, and forks a `spanwise` for who asks.

Loading them is nearly all of a start. What is forked is a process like any other, and runs the
real command line.
"""

import json
import os
import runpy
import select
import socket
import sys
import tempfile
import warnings
from importlib import import_module

# Not Polars, whose threads a fork would lose.
_LOADED = (
    "spanwise_service.cli.serving",
    "spanwise_service.storage.migrations",
    "pandas",
    "spanwise.plots",
    "spanwise_service.jobs.preload",
)


def wait_for_a_caller(listener):
    """Standard input closes when the run of the tests ends, however it does."""
    ready, _, _ = select.select([listener, sys.stdin], [], [])
    if sys.stdin in ready:
        os._exit(0)


def answer_callers(listener):
    """Returns only in a forked process, with what that is to run."""
    while True:
        wait_for_a_caller(listener)
        with listener.accept()[0] as caller, caller.makefile("rb") as lines:
            request = json.loads(lines.readline())
            if "poll" in request:
                ended, status = os.waitpid(request["poll"], os.WNOHANG)
                answer = os.waitstatus_to_exitcode(status) if ended else None
            elif (answer := os.fork()) == 0:
                return request
            caller.sendall(f"{json.dumps(answer)}\n".encode())


def become_spanwise(arguments, env, cwd, stdout, stderr):
    for number, path in enumerate((os.devnull, stdout, stderr)):
        opened = os.open(path, os.O_RDWR | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # so that TMPDIR is read again
    sys.argv[1:] = arguments
    if arguments[0] in ("serve", "worker"):
        import_module("tests.warm.children").fork_ahead(with_helper=arguments[0] == "serve")
    runpy.run_module("spanwise_service", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        wait_for_a_caller(listener)  # a run that starts no server pays nothing
        for name in _LOADED:
            import_module(name)
        # The only other threads are the idle pools of libraries that prepare for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            request = answer_callers(listener)
    become_spanwise(**request)
