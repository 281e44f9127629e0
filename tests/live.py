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

ROOT = Path(__file__).parents[1]


def needs(program):
    return shutil.which(program) or pytest.skip(f"`{program}` is not on the PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def environment(**settings):
    """Names in lower case are settings, and those in upper case plain variables."""
    ours = ("SPANWISE_", "AWS_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    prefixed = {name if name.isupper() else f"SPANWISE_{name.upper()}": name for name in settings}
    return inherited | {variable: str(settings[name]) for variable, name in prefixed.items()}


def spanwise(*arguments):
    return [sys.executable, "-m", "spanwise_service", *arguments]


class Process:
    """A program that is ended, with its children, on leaving the `with` block."""

    def __init__(self, command, env=None, **options):
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        with self._log.open("wb") as log:
            self.popen = subprocess.Popen(command, env=env, stdout=log, stderr=log, **options)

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

    def growth_during(self, action):
        """How far the process's memory rose above its level before `action`, in bytes."""
        Path(f"/proc/{self.popen.pid}/clear_refs").write_text("5")  # resets the peak
        before = self.memory()
        action()
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 - before

    def fork_server(self):
        (found,) = (
            each
            for each in psutil.Process(self.popen.pid).children()
            if not is_gone(each) and "forkserver" in " ".join(each.cmdline())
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
    """`spanwise serve` with the given settings, or another `command` that takes --port."""

    def __init__(self, command=None, cwd=None, probe="/ready", **settings):
        self.port, self._probe = free_port(), probe
        command = [*(command or spanwise("serve")), "--port", str(self.port)]
        self._data = tempfile.TemporaryDirectory()
        env = environment(**{"data_dir": self._data.name} | settings)
        self.data_dir = Path(env["SPANWISE_DATA_DIR"])
        super().__init__(command, env, cwd=cwd)
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.wait_until(self._answers)

    def close(self):
        super().close()
        self._data.cleanup()

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.client.get(self._probe).is_success
