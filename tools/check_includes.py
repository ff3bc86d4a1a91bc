"""Fails where a layer includes one that src/CMakeLists.txt does not let it use."""
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# Layers that only compute: the same input gives the same result, with no I/O and no clock.
PURE = {"model", "dialects", "ledger", "insight", "queues", "plan", "slo", "top", "alert", "promql", "usage"}
IMPURE = re.compile(r"base/(clock|file|log|process)\.h|^(chrono|ctime|cstdio|fstream|iostream|filesystem|unistd\.h)$")


def allowed_layers() -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    for name, rest in re.findall(r"gputally_layer\((\w+)([^)]*)\)", (SOURCE / "CMakeLists.txt").read_text()):
        uses = re.split("LINKS|ALONE", rest)[0].split()[1:]
        allowed[name] = {name}.union(*(allowed[used] for used in uses))
    return allowed


def violations() -> list[str]:
    allowed = allowed_layers()
    found = []
    if allowed.get("agent", set()) & {"ledger", "store"}:
        found.append("src/CMakeLists.txt: the agent must not link ledger or store")
    for path in sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cpp")]):
        layer = path.relative_to(SOURCE).parts[0]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if include := re.match(r'#include (["<])(.*)[">]', line):
                where, header = f"{path.relative_to(SOURCE.parent)}:{number}", include[2]
                if include[1] == '"' and header.split("/")[0] not in allowed.get(layer, set()):
                    found.append(f"{where}: {layer} may not include {header}")
                if layer in PURE and IMPURE.search(header):
                    found.append(f"{where}: {layer} does no I/O and reads no clock, so it may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
