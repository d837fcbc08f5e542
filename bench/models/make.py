"""Writes the benchmarks' models that OUT lacks, with seeded weights, and prints the folder of each."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import torch
import wide
import zoo
from export import write_case

CHOICES = {"zoo": zoo.MODELS, "wide": wide.MODELS} | {model.__name__: [model] for model in zoo.MODELS + wide.MODELS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("names", nargs="+", choices=CHOICES, metavar="NAME", help="a suite or a model")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for model in (model for name in args.names for model in CHOICES[name]):
        folder = args.out / model.__name__
        if not folder.exists():
            print("making", folder, file=sys.stderr)
            # An interrupted export leaves no folder, and what the exporters print stays out of the list.
            with tempfile.TemporaryDirectory(dir=args.out) as scratch, contextlib.redirect_stdout(sys.stderr):
                draft = Path(scratch, folder.name)
                draft.mkdir()
                torch.manual_seed(0)
                write_case(model(), draft)
                draft.rename(folder)
        print(folder)


if __name__ == "__main__":
    main()
