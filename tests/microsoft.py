"""Writes the cases for com.microsoft. Usage: python microsoft.py OUT [FAMILY...]"""

import importlib
import sys
from pathlib import Path

import numpy as np

from casewriter import write
from contrib import rng

FAMILIES = sorted(path.stem.removeprefix("contrib_") for path in Path(__file__).parent.glob("contrib_*.py"))

if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        rng.bit_generator.state = np.random.PCG64(0).state  # so that no family changes the data of another
        for case in importlib.import_module(f"contrib_{family}").cases():
            write(Path(sys.argv[1]), case)
