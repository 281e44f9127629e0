"""Nothing accepted is lost."""

import json
import os
import resource
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.jobs.calls import (
    ENDLESS,
    KMEANS,
    SLOW,
    TINY,
    ended,
    result,
    slow_criterion,
    submit,
    under_way,
)
from tests.live import Server, Worker, is_gone, wait_for
from tests.raw_calls import holding_a_slot, reply_to, send
from tests.samples import as_json, random_data
from tests.service.test_errors import problem_of


def fill(path):
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def assert_right(client, *jobs):
    for job in jobs:
        assert result(client, job).json()["criterion"] == slow_criterion()


def assert_tiny_is_right(client, job):
    assert result(client, job).json()["labels"] == [0, 0, 1]


def one_running_and_one_queued(client):
    """On a server that runs one job at a time."""
    slow, tiny = submit(client, SLOW), submit(client, TINY)
    return under_way(client, slow), tiny


def assert_unavailable(client):
    wait_for(lambda: client.get("/ready").status_code == 503)
    refused = client.post(f"/jobs{KMEANS}", json=TINY)
    assert problem_of(refused, 503)["code"] == "unavailable"
    assert refused.headers["retry-after"]
    assert client.get("/health").is_success
    assert client.post(KMEANS, json=TINY).is_success


def assert_recovers(client, *jobs):
    wait_for(lambda: client.get("/ready").is_success)
    assert_tiny_is_right(client, submit(client, TINY))
    assert_right(client, *jobs)


def test_a_killed_server_finishes_its_jobs_after_a_restart(embedded):
    with Server(job_workers=1, **embedded) as server:
        running, queued = one_running_and_one_queued(server.client)
        children = server.children()
        server.kill()
        wait_for(lambda: all(map(is_gone, children)), what="the orphans to end")
    with Server(**embedded) as server:
        assert_right(server.client, running)
        assert_tiny_is_right(server.client, queued)
    assert len(list(embedded["data_dir"].rglob("reply.jsonl"))) == 2


@pytest.mark.lengthy
def test_another_worker_finishes_the_job_of_one_that_is_killed_or_frozen(fleet):
    with Server(run_jobs=False, **fleet) as api, Worker(**fleet) as a, Worker(**fleet) as b:

        def start():
            job = under_way(api.client, submit(api.client, SLOW))
            return job, (a if a.job_processes() else b)

        job, worker = start()
        frozen = [psutil.Process(worker.popen.pid), *worker.children()]
        for process in frozen:
            process.suspend()
        first = ended(api.client, job)
        for process in frozen:
            process.resume()
        wait_for(lambda: not worker.job_processes())
        assert ended(api.client, job) == first
        assert_right(api.client, job)

        job, worker = start()
        worker.kill()
        assert_right(api.client, job)
    assert len(list(fleet["storage_url"].rglob("reply.jsonl"))) == 2


def test_a_job_that_keeps_dying_or_runs_out_of_memory_fails_alone():
    with Server(job_workers=1) as server:
        client, killed = server.client, set()
        job = submit(client, ENDLESS)

        def kill_until_it_fails():
            for process in server.job_processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                    killed.add(process.pid)
            return client.get(job).json()["status"] == "failed"

        wait_for(kill_until_it_fails)
        state = client.get(job).json()
        assert (len(killed), state["error"]["code"]) == (3, "crashed")
        assert "died 3 times" in problem_of(client.get(state["result_url"]), 409)["detail"]

        # Each job's process inherits this limit from the fork server.
        for process in server.children():
            size = process.memory_info().vms + 400 * 2**20
            resource.prlimit(process.pid, resource.RLIMIT_AS, (size, size))
        greedy = submit(client, {"data": as_json(random_data(40_000))}, "/cluster/hierarchical")
        modest = submit(client, TINY)
        assert ended(client, greedy, "failed")["error"]["code"] == "memory_limit"
        assert_tiny_is_right(client, modest)


def test_the_fork_servers_death_costs_no_job():
    with Server() as server:
        job = under_way(server.client, submit(server.client, SLOW))
        for process in server.children():
            process.kill()
        assert_right(server.client, job)


@pytest.mark.parametrize("whole_group", [False, True], ids=["alone", "with its children"])
def test_sigterm_finishes_requests_and_leaves_jobs_for_later(embedded, whole_group):
    with Server(sync_seconds=1000, job_workers=1, cold=whole_group, **embedded) as server:
        client = server.client
        running, queued = one_running_and_one_queued(client)
        endless = submit(client, ENDLESS)
        waiting = send(server, f"GET {endless}?wait=3600")
        events = client.send(client.build_request("GET", f"{endless}/events"), stream=True)
        computing = holding_a_slot(server, KMEANS, json.dumps(SLOW).encode())
        children = server.children()
        for pid in [server.popen.pid] + [child.pid for child in children] * whole_group:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        assert reply_to(computing)["criterion"] == slow_criterion()
        assert reply_to(waiting)["status"] in ("queued", "running")
        assert events.read().startswith(b"data: ")
        assert server.popen.wait(30) == 0
        wait_for(lambda: all(map(is_gone, children)), what="the children to end")
        assert "Traceback" not in server.log
    with Server(**embedded) as server:
        under_way(server.client, endless)
        server.client.delete(endless)
        assert_right(server.client, running)
        assert_tiny_is_right(server.client, queued)


def test_a_stopped_worker_hands_its_job_over_at_once(fleet):
    fleet |= {"worker_timeout_seconds": 3600}
    with Server(run_jobs=False, **fleet) as api, Worker(**fleet) as first:
        job = under_way(api.client, submit(api.client, SLOW))
        first.popen.terminate()
        assert first.popen.wait(30) == 0
        assert api.client.get(job).json()["status"] in ("queued", "succeeded")
        with Worker(**fleet):
            assert_right(api.client, job)


def test_postgres_restarts(postgres, fleet):
    with Server(job_workers=1, **fleet) as server:
        running, queued = one_running_and_one_queued(server.client)
        postgres.stop()
        try:
            assert_unavailable(server.client)
            problem_of(server.client.get(running), 503)
            wait_for(lambda: not server.job_processes(), what="the work to end meanwhile")
        finally:
            postgres.start()
        assert_recovers(server.client, running)
        assert_tiny_is_right(server.client, queued)
        assert "Traceback" not in server.log


@pytest.mark.lengthy
def test_s3_restarts(s3):
    with Server(**s3.settings()) as server:
        job = under_way(server.client, submit(server.client, SLOW))
        s3.stop()
        try:
            assert_unavailable(server.client)
            wait_for(lambda: "Waiting" in str(server.client.get(job).json()["note"]))
        finally:
            s3.start()
        assert_recovers(server.client, job)


def test_the_folder_becomes_unwritable(embedded):
    folder, aside = embedded["data_dir"] / "files", embedded["data_dir"] / "aside"
    with Server(**embedded) as server:
        client = server.client
        earlier = ended(client, submit(client, TINY))
        job = under_way(client, submit(client, SLOW))
        folder.rename(aside)
        folder.touch()  # permissions would not stop root
        assert_unavailable(client)
        problem_of(client.get(earlier["result_url"]), 503)
        wait_for(lambda: "Waiting" in str(client.get(job).json()["note"]))
        problem_of(client.get(f"{job}/result/kmeans"), 409)
        folder.unlink()
        aside.rename(folder)
        assert_recovers(client, job)
        assert client.get(earlier["result_url"]).is_success


def test_the_disk_fills_up(small_disk):
    with Server(data_dir=small_disk / "data", job_workers=1) as server:
        client, ballast = server.client, small_disk / "ballast"
        running, queued = one_running_and_one_queued(client)
        fill(ballast)
        assert_unavailable(client)
        time.sleep(3)  # for the running job to end, and the next to be taken, on a full disk
        ballast.unlink()
        assert_recovers(client, running)
        assert_tiny_is_right(client, queued)
        stored = small_disk.rglob(f"{running[1:]}/**/reply.jsonl")
        replies = [json.loads(path.read_text().splitlines()[1]) for path in stored]
        assert {reply["criterion"] for reply in replies} == {slow_criterion()}


def test_a_killed_attempts_blocks_do_not_take_the_room_of_the_next(small_disk):
    body, folder = {"data": as_json(random_data(1500))}, small_disk / "data"  # 18 MB of 32
    with Server(data_dir=folder, job_workers=1) as server:
        blocking = under_way(server.client, submit(server.client, ENDLESS))
        job = submit(server.client, body, "/distance")
        partial = folder / "files" / job[1:] / "results" / "killed" / "matrix-0.npy"
        partial.parent.mkdir(parents=True)
        partial.write_bytes(bytes(16_000_000))
        server.client.delete(blocking)
        ended(server.client, job)
        assert not partial.parent.exists()

        too_large = server.client.post("/jobs/distance", json={"data": as_json(random_data(3000))})
        assert problem_of(too_large, 413)["code"] == "result_too_large"
        fill(small_disk / "ballast")
        assert server.client.delete(job).status_code == 204
        assert_tiny_is_right(server.client, submit(server.client, TINY))


def test_a_worker_out_of_file_descriptors_fails_no_job():
    with Server(job_workers=1) as server:
        client, pid = server.client, server.popen.pid
        blocking, job = under_way(client, submit(client, ENDLESS)), submit(client, TINY)
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        wait_for(lambda: client.post(f"{blocking}/cancel").is_success)  # it may need a descriptor
        time.sleep(1.5)  # for the worker to try the next job
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert_tiny_is_right(client, job)


def test_a_worker_whose_job_was_taken_over_still_stops(fleet):
    with Server(run_jobs=False, **fleet) as api, Worker(**fleet) as first:
        under_way(api.client, submit(api.client, ENDLESS))
        first.popen.send_signal(signal.SIGSTOP)
        with Worker(**fleet) as second:
            wait_for(second.job_processes)
            first.popen.send_signal(signal.SIGCONT)
            wait_for(lambda: not first.job_processes())
            first.popen.terminate()
            assert first.popen.wait(30) == 0
