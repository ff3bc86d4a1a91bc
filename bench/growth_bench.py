"""How time and memory grow with the fleet: an hour that is caught up with, and then the present at its own pace."""
import argparse
import shutil
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import snappy  # type: ignore

from contenders import Contender, Gputally, Ledger, VictoriaMetrics, disagreement
from fleet_input import generator
from support.cluster import field, varint

STEP = 30
SERIES_IN_A_BODY = 2000
CATCH_UP_ROUNDS = 3  # each sends what came due during the one before


class Scrapes:
    """A few of the generator's scrapes, sent in turn under new times: making each anew would take hours."""

    def __init__(self, gpus: int, first: int) -> None:
        fleet, times = generator(), range(first, first + 3 * STEP, STEP)
        cluster = fleet.build(1, gpus // 8, first - 2 * 3600, 3, STEP)
        cluster.nodes[0].outage = range(0)
        # No pod starts or ends among them, or it would do so again and again.
        for node in cluster.nodes:
            node.pods = [pod for pod in node.pods if not any(at in times for at in (pod.created, pod.start, pod.end))]
        self.stamp = b"\x10" + varint(first * 1000)
        self.turns: list[list[bytes]] = [[] for _ in times]
        found = [each for each in fleet.series_of(cluster, "healthy", times).items() if len(each[1]) == len(times)]
        self.series = len(found)
        for start in range(0, len(found), SERIES_IN_A_BODY):
            entries: list[list[bytes]] = [[] for _ in times]
            for labels, points in found[start:start + SERIES_IN_A_BODY]:
                head = b"".join(field(1, field(1, key.encode()) + field(2, text.encode())) for key, text in labels)
                for own, (_, value) in zip(entries, points):
                    own.append(field(1, head + field(2, b"\x09" + struct.pack("<d", value) + self.stamp)))
            for turn, own in zip(self.turns, entries):
                turn.append(snappy.compress(b"".join(own)))

    def bodies(self, times: range, paced: bool) -> Iterator[bytes]:
        for at in times:
            turn = self.turns[at // STEP % len(self.turns)]
            for number, body in enumerate(turn):
                ready = snappy.compress(snappy.decompress(body).replace(self.stamp, b"\x10" + varint(at * 1000)))
                if paced:
                    time.sleep(max(0.0, at + STEP * number / len(turn) - time.time()))
                yield ready


def measure(each: Contender, scrapes: Scrapes, past: range, seconds: int) -> tuple[dict[str, float], Ledger]:
    figures = {}
    with each:
        each.push(scrapes.bodies(past, paced=False))
        each.settle()
        figures["CPU seconds for the hour"] = each.cpu_seconds()
        caught_up = past.stop
        for _ in range(CATCH_UP_ROUNDS):
            behind = range(caught_up, max(caught_up, int(time.time()) // STEP * STEP + STEP), STEP)
            each.push(scrapes.bodies(behind, paced=False))
            each.settle()
            caught_up = behind.stop
        time.sleep(max(0.0, caught_up - time.time()))
        used = each.cpu_seconds()
        each.push(scrapes.bodies(range(caught_up, caught_up + seconds, STEP), paced=True))
        figures["Cores in the present"] = (each.cpu_seconds() - used) / seconds
        if (late := time.time() - caught_up - seconds) > STEP:
            print(f"  {each.name} and its sender ended {late:.0f} s behind")
        began = time.monotonic()
        answer = each.ledger(past.start, past.stop, STEP)
        figures["The hour's ledger meanwhile, ms"] = 1000 * (time.monotonic() - began)
    figures["Peak MiB"] = each.usage.peak_mebibytes
    shutil.rmtree(each.folder)
    return figures, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--seconds", type=int, default=60, help="of the present")
    parser.add_argument("--alone", action="store_true", help="without VictoriaMetrics")
    options = parser.parse_args()
    for gpus in options.gpus:
        scrapes = Scrapes(gpus, int(time.time()) // STEP * STEP)
        end = int(time.time()) // 300 * 300
        print(f"{gpus} GPUs in {scrapes.series} series, from minute {end % 3600 // 60} of the hour", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            past = range(end - 3600, end, STEP)
            ours, answer = measure(Gputally(Path(scratch) / "ours"), scrapes, past, options.seconds)
            theirs: dict[str, float] = {}
            if not options.alone:
                theirs, other = measure(VictoriaMetrics(Path(scratch) / "theirs"), scrapes, past, options.seconds)
                print(f"  The two ledgers are within {disagreement(answer, other):.1e}")
        for what, figure in ours.items():
            peer = theirs.get(what)
            beside = f"; VictoriaMetrics {peer:.4g}, {peer / figure:.3g} times as much" if peer else ""
            print(f"  {what}: {figure:.4g}{beside}", flush=True)


if __name__ == "__main__":
    main()
