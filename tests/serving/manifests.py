"""Checks manifests against KServe's and Kubernetes' schemas, in the form that their Python packages have them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import kserve.models
import kubernetes.client
import yaml

# A port may be a number or a name, which the schemas call an object.
SCALARS: dict[str, type | tuple[type, ...]] = {"str": str, "int": int, "bool": bool, "object": (int, str, dict)}


def faults(value: object, schema: str, path: str) -> Iterator[str]:
    if schema in SCALARS:
        if not isinstance(value, SCALARS[schema]):
            yield f"{path} is {value!r}, not a {schema}"
    elif (match := re.fullmatch(r"list\[(.*)\]", schema, re.IGNORECASE)) and isinstance(value, list):
        for i, item in enumerate(value):
            yield from faults(item, match[1], f"{path}[{i}]")
    elif match or not isinstance(value, dict):
        yield f"{path} is {value!r}, not a {schema}"
    elif match := re.fullmatch(r"dict[(\[]str, (.*)[)\]]", schema, re.IGNORECASE):
        for key, item in value.items():
            yield from faults(item, match[1], f"{path}.{key}")
    else:
        yield from object_faults(value, schema, path)


def object_faults(value: dict[str, object], schema: str, path: str) -> Iterator[str]:
    model = getattr(kserve.models, schema, None) or getattr(kubernetes.client, schema)
    attributes = {key: attribute for attribute, key in model.attribute_map.items()}
    for key, item in value.items():
        if key in attributes:
            yield from faults(item, model.openapi_types[attributes[key]], f"{path}.{key}")
        else:
            yield f"{path}.{key} is no field of {schema}"
    try:
        model(**{attributes[key]: item for key, item in value.items() if key in attributes})
    except ValueError as error:  # a field that is required is missing
        yield f"{path}: {error}"


def main() -> None:
    found: list[str] = []
    for path in sys.argv[1:]:
        manifest = yaml.safe_load(Path(path).read_text())
        version = manifest["apiVersion"].removeprefix("serving.kserve.io/")
        found += faults(manifest, version.capitalize() + manifest["kind"], path)
    if found:
        sys.exit("\n".join(found))
    print(f"{len(sys.argv) - 1} manifests fit their schemas")


if __name__ == "__main__":
    main()
