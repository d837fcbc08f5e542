"""Writes the attributes and optional inputs of every version of every op that ONNX or ONNX Runtime defines.

Usage: python tests/schemas.py OUT
"""

import json
import sys
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

ON_A_CPU = {(k.domain, k.op_name) for k in runtime.get_all_opkernel_def() if k.provider == "CPUExecutionProvider"}


def described(schema: Any) -> dict[str, Any]:
    return {
        "domain": schema.domain,
        "op": schema.name,
        "cpu": (schema.domain, schema.name) in ON_A_CPU,
        "since": schema.since_version,
        "attributes": sorted(schema.attributes),
        "optional": {i: p.name for i, p in enumerate(schema.inputs) if p.option.name == "Optional"},
    }


def main() -> None:
    schemas = [*onnx.defs.get_all_schemas_with_history(), *runtime.get_all_operator_schema()]
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    (out / "schemas.json").write_text(json.dumps([described(schema) for schema in schemas]))


if __name__ == "__main__":
    main()
