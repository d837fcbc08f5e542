"""Calls the server with KServe's Python clients and with grpcurl: clients.py COMPILE"""

import asyncio
import base64
import json
import subprocess
import sys

import kserve
import numpy as np
from harness import DIGITS, LABELS, PIXELS, free_address, serving


def request(binary: bool) -> kserve.InferRequest:
    pixels = kserve.InferInput("pixels", list(PIXELS.shape), "FP32")
    pixels.set_data_from_numpy(PIXELS, binary_data=binary)
    return kserve.InferRequest("digits", [pixels], parameters={"binary_data_output": binary})


def check(probabilities: np.ndarray) -> None:
    assert probabilities.reshape(-1, 10).argmax(1).tolist() == LABELS


async def by_kserve(address: str) -> None:
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as rest:
        url = f"http://{address}"
        assert await rest.is_server_live(url) and await rest.is_server_ready(url)
        assert await rest.is_model_ready(url, "digits")
        for binary in False, True:
            check((await rest.infer(url, request(binary), "digits")).outputs[0].as_numpy())
    async with kserve.InferenceGRPCClient(address) as grpc:
        assert await grpc.is_server_live() and await grpc.is_server_ready()
        assert await grpc.is_model_ready("digits") and not await grpc.is_model_ready("other")
        for binary in False, True:
            check((await grpc.infer(request(binary))).outputs[0].as_numpy())


def by_grpcurl(address: str) -> None:
    """It has no .proto file, and so depends on reflection."""
    contents = {"fp32_contents": PIXELS.ravel().tolist()}
    pixels = {"name": "pixels", "datatype": "FP32", "shape": PIXELS.shape, "contents": contents}
    message = json.dumps({"model_name": "digits", "inputs": [pixels]})
    service = subprocess.check_output(["grpcurl", "-plaintext", address, "list"], text=True).strip()
    answer = subprocess.check_output(["grpcurl", "-plaintext", "-d", message, address, f"{service}/ModelInfer"])
    check(np.frombuffer(base64.b64decode(json.loads(answer)["rawOutputContents"][0]), np.float32))


def main() -> None:
    address = free_address()
    with serving([sys.argv[1], "serve", str(DIGITS), "--log-level=warn", "--listen", address], address):
        asyncio.run(by_kserve(address))
        by_grpcurl(address)
    print("KServe's clients and grpcurl read every digit")


if __name__ == "__main__":
    main()
