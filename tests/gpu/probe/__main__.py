"""Lets `python3 tests/gpu/probe` run the probe."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from probe.command import main

sys.exit(main())
