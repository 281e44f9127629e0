"""A server between opening its port and being ready."""

import ctypes
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.jobs.calls import TINY
from tests.live import Server, is_gone, wait_for


def test_a_starting_server_is_alive_but_not_ready_and_a_call_waits_for_it():
    with Server(probe="/health", cold=True, slowness="") as server, ThreadPoolExecutor() as pool:
        (pool_process,) = wait_for(server.children)
        pool_process.suspend()  # so that the start cannot end
        call = pool.submit(server.client.post, "/cluster/hierarchical", json=TINY)
        wait_for(lambda: "Kernels loaded" in server.log)
        assert "still loading" in server.client.get("/ready").json()["detail"]
        assert server.client.get("/ready").status_code == 503
        assert server.client.get("/health").is_success
        assert server.client.get("/metrics").is_success
        assert not call.done()

        pool_process.resume()
        assert call.result().status_code == 200
        assert server.client.get("/ready").is_success
        (measured,) = (json.loads(line) for line in server.log.splitlines() if "slowness" in line)
        assert 0.05 < measured["slowness"] < 50


def test_a_signal_ends_a_server_that_is_still_compiling(tmp_path):
    with Server(probe="/health", cold=True, NUMBA_CACHE_DIR=tmp_path) as server:
        children = wait_for(server.children)
        server.popen.send_signal(signal.SIGTERM)
        assert server.popen.wait(10) == 0
        wait_for(lambda: all(map(is_gone, children)), 60)


def test_a_jobs_estimate_follows_the_machines_slowness():
    seconds = []
    for slowness in (1, 4):
        with Server(slowness=slowness) as server:
            job = server.client.post("/jobs/cluster/hierarchical", json=TINY).json()
            seconds.append(job["estimate"]["seconds"])
    assert seconds[1] == 4 * seconds[0]


def test_a_signal_that_another_thread_receives_stops_the_server():
    with Server() as server:
        pid = server.popen.pid
        other = psutil.Process(pid).threads()[1].id
        assert ctypes.CDLL(None).tgkill(pid, other, signal.SIGTERM) == 0
        assert server.popen.wait(30) == 0


def test_a_pool_that_dies_while_starting_is_named_as_the_cause():
    with Server(probe="/health", cold=True) as server:
        wait_for(server.children)[0].kill()
        assert server.popen.wait(120) == 1
        assert "Allow the server more memory" in server.log
        assert "Traceback" not in server.log


def test_a_second_ctrl_c_ends_the_calls_in_hand_without_a_traceback():
    with Server() as server, socket.create_connection(("127.0.0.1", server.port)) as caller:
        caller.sendall(
            b"POST /distance HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 99\r\n\r\n{"
        )
        assert server.client.get("/health").is_success
        server.popen.send_signal(signal.SIGINT)
        wait_for(lambda: "Waiting for connections to close" in server.log)
        server.popen.send_signal(signal.SIGINT)
        assert server.popen.wait(30) == 0
        assert "Traceback" not in server.log
