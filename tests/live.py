"""Real server processes on loopback, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.warm.forking import Forked, can_fork

ROOT = Path(__file__).parents[1]
_held_ports = []


def needs(program):
    return shutil.which(program) or pytest.skip(f"`{program}` is not on the PATH")


def free_port():
    """It stays bound, so that the system gives it to nobody else. A server can still listen."""
    _held_ports.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def wait_for(condition, seconds=120, what="the condition"):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(min(0.02 + waited / 20, 0.2))  # asking takes the processor from what is awaited
    return result


def environment(**settings):
    """Names in lower case are settings, and those in upper case plain variables."""
    ours = ("SPANWISE_", "AWS_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    prefixed = {name if name.isupper() else f"SPANWISE_{name.upper()}": name for name in settings}
    return inherited | {variable: str(settings[name]) for variable, name in prefixed.items()}


def spanwise(*arguments):
    return [sys.executable, "-m", "spanwise_service", *arguments]


def _start(command, cold=False, **options):
    """`spanwise` is forked from the warm parent, unless it is to start `cold`."""
    program = spanwise()
    if command[: len(program)] == program and can_fork() and not cold:
        return Forked(command[len(program) :], **options)
    return subprocess.Popen(command, **options)


def run_spanwise(*arguments, cold=False, **settings):
    """Runs the command to its end, and gives its `returncode`, `stdout` and `stderr`."""
    command, env = spanwise(*map(str, arguments)), environment(**settings)
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        process = _start(command, cold, env=env, stdout=stdout, stderr=stderr)
        try:
            code = process.wait(200)
        finally:
            process.kill()
        printed = (Path(file.name).read_text() for file in (stdout, stderr))
        return subprocess.CompletedProcess(command, code, *printed)


class Process:
    """A program that is ended, with its children, on leaving the `with` block."""

    def __init__(self, command, env=None, **options):
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        with self._log.open("wb") as log:
            self.popen = _start(command, env=env, stdout=log, stderr=log, **options)

    @property
    def log(self):
        return self._log.read_text()

    def children(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def wait_until(self, condition):
        def reached():
            assert self.popen.poll() is None, self.log
            return condition()

        try:
            wait_for(reached, 180, "the process to start")
        except BaseException:
            self.close()
            raise

    def close(self):
        if self.popen.poll() is None:
            for process in [psutil.Process(self.popen.pid), *self.children()]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.popen.wait()
        self._scratch.cleanup()

    def kill(self):
        """`kill -9` of this process alone."""
        self.popen.kill()
        self.popen.wait()

    def memory(self):
        return psutil.Process(self.popen.pid).memory_info().rss

    def processor_seconds(self):
        return sum(psutil.Process(self.popen.pid).cpu_times()[:2])

    def growth_during(self, action):
        """How far the process's memory rose above its level before `action`, in bytes."""
        Path(f"/proc/{self.popen.pid}/clear_refs").write_text("5")  # resets the peak
        before = self.memory()
        action()
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 - before

    def fork_server(self):
        return self._child("forkserver")

    def helper(self):
        return self._child("anyio")

    def _child(self, word):
        (found,) = (
            each
            for each in psutil.Process(self.popen.pid).children()
            if not is_gone(each) and word in " ".join([each.name(), *each.cmdline()])
        )
        return found

    def job_processes(self):
        """They are the fork server's children."""
        with suppress(psutil.NoSuchProcess):
            return [each for each in self.children() if each.ppid() != self.popen.pid]
        return []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Worker(Process):
    def __init__(self, **settings):
        super().__init__(spanwise("worker"), environment(**settings))
        self.wait_until(lambda: "The worker is ready" in self.log)


class Server(Process):
    """`spanwise serve` with the given settings, or another `command` that takes --port.

    A test of memory, or of a variable that is read on import, needs one that starts `cold`.
    """

    def __init__(self, command=None, cwd=None, probe="/ready", cold=False, **settings):
        self.port, self._probe = free_port(), probe
        command = [*(command or spanwise("serve")), "--port", str(self.port)]
        self._data = tempfile.TemporaryDirectory()
        # A test's limits must fall between the same estimates on every machine.
        usual = {"data_dir": self._data.name, "drain_seconds": 0} | (
            {"slowness": 1} if can_fork() else {}
        )
        env = environment(**usual | settings)
        self.data_dir = Path(env["SPANWISE_DATA_DIR"])
        super().__init__(command, env, cwd=cwd, cold=cold)
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.wait_until(self._answers)

    def close(self):
        super().close()
        self._data.cleanup()

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.client.get(self._probe).is_success
