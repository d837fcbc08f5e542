"""Runs case folders on ONNX Runtime, and lists those whose recorded outputs it does not give.

It is for the random cases that internal/testing/differential writes: python tests/compare_cases.py FOLDER
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from casewriter import onnx_runtime


def tensors(folder: Path, kind: str) -> list[np.ndarray]:
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{k}.pb")) for k in range(count)]


def difference(got: np.ndarray, want: np.ndarray, atol: float) -> str:
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = np.isclose(got, want, rtol=0, atol=atol, equal_nan=True) if want.dtype.kind == "f" else got == want
    return "" if same.all() else f"has {got[~same].flat[0]} for {want[~same].flat[0]}"


def verdict(case: Path) -> tuple[str, str]:
    atol = json.loads((case / "data.json").read_text())["atol"]
    sets = sorted(case.glob("test_data_set_*"))
    try:
        run = onnx_runtime(onnx.load(case / "model.onnx"))
        results = [run(tensors(data, "input")) for data in sets]
    except Exception as error:  # noqa: BLE001 - its errors share no base class
        return "refused", " ".join(str(error).split())
    for data, outputs in zip(sets, results, strict=True):
        for k, (got, want) in enumerate(zip(outputs, tensors(data, "output"), strict=True)):
            if why := difference(got, want, atol):
                return "differs", f"{data.name}: output {k} {why}"
    return "agrees", ""


def main() -> int:
    counts: Counter[str] = Counter()
    for case in sorted(Path(sys.argv[1]).iterdir()):
        result, why = verdict(case)
        counts[result] += 1
        if why:
            print(f"{case.name} {result}: {why}", flush=True)
    print(dict(counts))
    return 1 if counts["differs"] else 0


if __name__ == "__main__":
    sys.exit(main())
