"""Runs the container's exact command in a root that has only the program and KServe's mount: container.py COMPILE

It needs root, and a network namespace of its own with only loopback, since the command listens on 0.0.0.0:8080.
"""

import json
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

import yaml
from harness import DIGITS, PIXELS, ROOT, serving


def main() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this is not a namespace of its own"
    image = dict(re.findall(r"^(ENTRYPOINT|USER) (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE))
    container = yaml.safe_load((ROOT / "deploy/serving-runtime.yaml").read_text())["spec"]["containers"][0]
    name = yaml.safe_load((ROOT / "deploy/inference-service.yaml").read_text())["metadata"]["name"]
    command = json.loads(image["ENTRYPOINT"]) + [arg.replace("{{.Name}}", name) for arg in container["args"]]
    address = f"127.0.0.1:{container['readinessProbe']['httpGet']['port']}"
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o755)
        Path(root, "mnt/models").mkdir(parents=True)
        shutil.copy(DIGITS, f"{root}/mnt/models/model.onnx")
        shutil.copy(sys.argv[1], f"{root}/compile")
        with serving(["chroot", f"--userspec={image['USER']}", root, *command], address) as server:
            pixels = {"name": "pixels", "datatype": "FP32", "shape": [1, 1, 8, 8], "data": PIXELS[0].tolist()}
            body = json.dumps({"inputs": [pixels]}).encode()
            with urlopen(f"http://{address}/v2/models/{name}/infer", body) as response:
                assert json.load(response)["outputs"][0]["data"][0] > 0.9
        assert server.returncode == 0
    print(" ".join(command), "serves, and ends with status 0")


if __name__ == "__main__":
    main()
