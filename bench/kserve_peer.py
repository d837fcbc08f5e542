"""Serves one model as `m` with KServe's Python server and ONNX Runtime, on a socket that it inherits.

kserve_peer.py MODEL THREADS DESCRIPTOR

KServe's own start-up would listen on every interface. This runs the same REST server, as one of its
workers does, with its logs off.
"""

import logging
import socket
import sys
import warnings

import kserve
import onnxruntime
from kserve.model_server import FASTAPI_APP_IMPORT_STRING
from kserve.protocol.rest.server import RESTServer
from kserve.utils.numpy_codec import from_np_dtype


class Model(kserve.Model):
    def __init__(self, path: str, threads: int) -> None:
        super().__init__("m")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.names = [output.name for output in self.session.get_outputs()]
        self.ready = True

    async def predict(self, request: kserve.InferRequest, headers: object = None) -> kserve.InferResponse:
        results = self.session.run(None, {tensor.name: tensor.as_numpy() for tensor in request.inputs})
        outputs = []
        for name, result in zip(self.names, results, strict=True):
            outputs.append(kserve.InferOutput(name, list(result.shape), from_np_dtype(result.dtype)))
            outputs[-1].set_data_from_numpy(result, binary_data=request.use_binary_outputs)
        return kserve.InferResponse("", self.name, outputs, use_binary_outputs=request.use_binary_outputs)


def main() -> None:
    server = kserve.ModelServer(enable_latency_logging=False)
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    server.register_model(Model(sys.argv[1], int(sys.argv[2])))
    rest = RESTServer(FASTAPI_APP_IMPORT_STRING, server.dataplane, server.model_repository_extension, http_port=0)
    rest.run([socket.socket(fileno=int(sys.argv[3]))])


if __name__ == "__main__":
    main()
