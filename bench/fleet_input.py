"""Remote-write bodies from the fleet generator, made before any clock starts."""
import importlib.util
import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import snappy  # type: ignore

from support.cli import FLEET


@dataclass
class Input:
    start: int
    end: int
    step: int
    bodies: list[bytes]

    def decompression_seconds(self) -> float:
        """The floor: no receiver can do less."""
        began = time.process_time()
        for body in self.bodies:
            snappy.decompress(body)
        return time.process_time() - began


def generator() -> ModuleType:
    spec = importlib.util.spec_from_file_location("fleet", FLEET)
    if not FLEET.exists() or not spec or not spec.loader:
        sys.exit(f"This needs {FLEET}: set GPUTALLY_SHARED to the folder that has tools/fleet.py.")
    sys.modules["fleet"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def fleet_input(nodes: int, hours: int, step: int, live: bool, keep: Path | None) -> Input:
    """Ends at the last five minutes that are over; or, from `keep`, where it did when it was first made."""
    kept = keep / f"{nodes}-{hours}-{step}-{live}.pickle" if keep else None
    if kept and kept.exists():
        return Input(*pickle.loads(kept.read_bytes()))
    fleet, end = generator(), int(time.time()) // 300 * 300
    start = end - hours * 3600
    made = start, end, step, list(fleet.requests(fleet.build(1, nodes, start, hours, step), "healthy", live))
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(made))
    return Input(*made)
