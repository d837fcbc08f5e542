"""Writes the cases for com.microsoft. Usage: python microsoft.py OUT [FAMILY...]"""

import importlib
import sys
from pathlib import Path

from casewriter import write

FAMILIES = sorted(path.stem.removeprefix("contrib_") for path in Path(__file__).parent.glob("contrib_*.py"))

if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        for case in importlib.import_module(f"contrib_{family}").cases():
            write(Path(sys.argv[1]), case)
