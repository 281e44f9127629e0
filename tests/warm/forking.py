"""The tests' side of the warm parent: one for the whole run, which all test processes share."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

_ADDRESS = "SPANWISE_WARM_PARENT"


@contextmanager
def warm_parent(root, env):
    with tempfile.TemporaryDirectory() as folder:
        address = os.environ[_ADDRESS] = f"{folder}/socket"
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            command = [sys.executable, "-m", "tests.warm.parent", str(listener.fileno())]
            parent = subprocess.Popen(
                command, cwd=root, env=env, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
            )
        with parent:
            yield


def can_fork():
    """Not outside the tests, so the benchmarks measure true starts."""
    return _ADDRESS in os.environ


def _ask(**request):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(os.environ[_ADDRESS])
        line.sendall(f"{json.dumps(request)}\n".encode())
        with line.makefile("rb") as answer:
            return json.loads(answer.readline())


class Forked:
    """`spanwise` with these arguments, and the methods of a `Popen`."""

    def __init__(self, arguments, env, stdout, stderr, cwd=None):
        self.args, self.returncode, self._polling = arguments, None, threading.Lock()
        paths = {"cwd": cwd or Path.cwd(), "stdout": stdout.name, "stderr": stderr.name}
        self.pid = _ask(arguments=arguments, env=env, **{k: str(v) for k, v in paths.items()})

    def poll(self):
        with self._polling:
            if self.returncode is None:
                self.returncode = _ask(poll=self.pid)
        return self.returncode

    def wait(self, timeout=600):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.02)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
