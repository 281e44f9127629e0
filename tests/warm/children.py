"""A forked server's own fork server and first helper, which are forked too, and so start warm.

Any that replaces one of them starts in the usual way.
"""

import os
import signal
import socket
import sys
import traceback
from itertools import pairwise
from multiprocessing import util
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

from anyio import sleep, to_process
from anyio.abc import UNIXSocketStream

from spanwise_service.jobs import child
from spanwise_service.jobs.processes import start_fork_server
from spanwise_service.runtime import process_pool


def fork_ahead(with_helper):
    """Now, since it is not safe to fork once the server has threads."""
    child._NICENESS = 0  # or the other tests would leave a job a tenth of its share of the cores
    with patch.object(util, "spawnv_passfds", _fork_for_multiprocessing):
        start_fork_server()
    if with_helper:
        helper, open_process = _Helper(), to_process.open_process

        async def hand_over(*_, **__):
            to_process.open_process = open_process
            helper.stdin = helper.stdout = await UNIXSocketStream.from_socket(helper.line)
            return helper

        to_process.open_process = hand_over


def _fork(name, work, descriptors):
    """It is known by its `name`, as its command line stays the parent's."""
    if pid := os.fork():
        return pid
    try:
        Path("/proc/self/comm").write_text(name)
        for kept, next_kept in pairwise(sorted({2, *descriptors, os.sysconf("SC_OPEN_MAX")})):
            os.closerange(kept + 1, next_kept)
        work()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _fork_for_multiprocessing(_, command, descriptors):
    code, *arguments = command[command.index("-c") + 1 :]

    def work():
        sys.argv = ["-c", *arguments]
        exec(code, {})

    return _fork("forkserver" if "forkserver" in code else "tracker", work, descriptors)


class _Helper:
    """As much of a process as AnyIO's pool uses."""

    _stdin = _stdout = _stderr = Mock()  # it closes their transports at the end

    def __init__(self):
        self.line, theirs = socket.socketpair()
        self._returncode = None

        def work():
            process_pool.get_ready = lambda: None  # only Polars is lacking, and few tests need it
            sys.stdin = theirs.makefile()
            sys.stdout = SimpleNamespace(buffer=SimpleNamespace(write=theirs.sendall))
            to_process.process_worker()

        with theirs:
            self.pid = _fork("anyio", work, [theirs.fileno()])

    @property
    def returncode(self):
        if self._returncode is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            self._returncode = os.waitstatus_to_exitcode(status) if ended else None
        return self._returncode

    def kill(self):
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)

    async def aclose(self):
        await self.stdin.aclose()
        while self.returncode is None:
            await sleep(0.01)
