"""Runs inside the image, for `check`: a `job` on a real server, or else only the `kernels`."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path


def cache() -> dict[Path, float]:
    kernels = Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")
    return {path: path.stat().st_mtime for path in kernels}


def job() -> list[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    opener, start = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic()

    def call(path: str, body: object = None) -> dict:
        content = None if body is None else json.dumps(body).encode()
        return json.load(opener.open(f"http://127.0.0.1:{port}{path}", content))

    with subprocess.Popen(["spanwise", "serve", "--port", str(port)]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    call("/ready")
                    break
                time.sleep(0.2)
            print(f"Ready after {time.monotonic() - start:.1f} s.")
            body = {"data": {"intervals": [[[0, 1]], [[1, 2]], [[9, 10]]]}, "k": 2}
            ended = call(f"/jobs/{call('/jobs/cluster/kmeans', body)['id']}?wait=60")
            return call(ended["result_url"])["labels"]
        finally:
            server.terminate()


def kernels() -> list[int]:
    import llvmlite.binding

    import spanwise as sw

    print("The processor is", llvmlite.binding.get_host_cpu_name())
    sw.warm_up()
    return sw.kmeans(sw.Intervals([[0], [1], [9]], [[1], [2], [10]]), 2).labels.tolist()


if __name__ == "__main__":
    built = cache()
    assert {"job": job, "kernels": kernels}[sys.argv[1]]() == [0, 0, 1]
    assert built, "the image has no kernels"
    assert built == cache(), "kernels were compiled"
    print(f"Right, with nothing compiled, as {os.environ.get('NUMBA_CPU_NAME')}.")
