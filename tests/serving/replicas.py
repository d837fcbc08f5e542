"""Loads two replicas behind nginx while one reloads its model and the other drains: replicas.py COMPILE"""

import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import DIGITS, PIXELS, ROOT, free_address, get, serving, wait_for


def metric(address: str, series: str) -> int:
    found = re.search(rf"^{re.escape(series)} (\S+)$", get(address, "/metrics"), re.MULTILINE)
    return int(float(found[1])) if found else 0


def wait_for_requests(address: str) -> None:
    series = 'smelt_requests_total{model="digits",protocol="rest",status="200"}'
    enough = metric(address, series) + 2000
    wait_for(f"requests to {address}", lambda: metric(address, series) > enough)


def main() -> None:
    front, reloaded, drained = addresses = [free_address() for _ in range(3)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        replicas = {}
        for name, address in {"reloaded": reloaded, "drained": drained}.items():
            model = shutil.copy(DIGITS, folder / f"{name}.onnx")
            command = [sys.argv[1], "serve", str(model), "--name=digits", "--log-level=error", "--listen", address]
            replicas[name] = stack.enter_context(serving(command, address))
        config = (ROOT / "deploy/nginx.conf").read_text()
        (folder / "nginx.conf").write_text(re.sub(r"127.0.0.1:800(\d)", lambda m: addresses[int(m[1])], config))
        stack.enter_context(serving(["nginx", "-p", str(folder), "-e", "error.log", "-c", "nginx.conf"], front))

        pixels = {"name": "pixels", "datatype": "FP32", "shape": [1, 1, 8, 8], "data": PIXELS[0].tolist()}
        (folder / "body").write_text(json.dumps({"inputs": [pixels]}))
        command = ["wrk", "-t1", "-c32", "-d300", "--timeout=30", "-s", str(ROOT / "bench/post.lua")]
        command += [f"http://{front}/v2/models/digits/infer", "--", str(folder / "body")]
        load = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(load.kill)

        wait_for_requests(drained)
        subprocess.run([sys.argv[1], DIGITS, "-o", folder / "digits.smelt"], check=True)
        shutil.copyfile(folder / "digits.smelt", folder / "reloaded.onnx")  # in place, as cp does
        replicas["drained"].terminate()
        assert replicas["drained"].wait(60) == 0
        loads = 'smelt_model_loads_total{model="digits",result="loaded"}'
        wait_for("a reload", lambda: metric(reloaded, loads) == 2)
        wait_for_requests(reloaded)

        load.send_signal(signal.SIGINT)
        report = json.loads(load.communicate()[0].splitlines()[-1])
    print(f"{report['failures']} of {report['requests']} requests through nginx failed")
    sys.exit(report["failures"] > 0)


if __name__ == "__main__":
    main()
