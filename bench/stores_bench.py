"""gputally beside VictoriaMetrics, Prometheus and InfluxDB: the same bodies in, and the same ledger out."""
import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from contenders import CONTENDERS, Contender, Gputally, Ledger, disagreement
from fleet_input import Input, fleet_input

# A general database counts samples, where the ledger weighs them by time and judges what a silent exporter left.
TOLERANCE = 0.001
ROUNDS = 3
Figures = dict[str, dict[str, float]]


def check(answers: dict[str, Ledger]) -> None:
    for name, theirs in answers.items():
        if name != Gputally.name:
            off = disagreement(answers[Gputally.name], theirs)
            print(f"  {name}'s hours and means are within {off:.1e} of gputally's")
            assert off < TOLERANCE


def show(figures: Figures) -> None:
    for what, by_name in figures.items():
        ours = by_name[Gputally.name]
        print(f"  {what}: gputally {ours:.4g}")
        for name, theirs in by_name.items():
            if name != Gputally.name:
                print(f"    {name} {theirs:.4g}: {theirs / ours:.3g} times as much")


def ingest(contenders: list[Contender], given: Input) -> None:
    """From a start with an empty folder to a clean exit, so that work which is put off counts too."""
    runs: dict[str, list[tuple[float, float, float]]] = {each.name: [] for each in contenders}
    answers = {}
    # The closest two take turns, since a shared machine's speed drifts by more than lies between two runs.
    for each in contenders + contenders[:2] * (ROUNDS - 1):
        with each:
            began = time.monotonic()
            each.push(given.bodies)
            took = time.monotonic() - began
            each.settle()
        runs[each.name].append((each.usage.cpu_seconds, each.usage.peak_mebibytes, took))
        with each:
            answers[each.name] = each.ledger(given.start, given.end, given.step)
        shutil.rmtree(each.folder)
    figures: Figures = {
        what: {name: statistics.median(run[column] for run in own) for name, own in runs.items()}
        for column, what in enumerate(("CPU seconds", "Peak MiB", "Seconds to acknowledge all"))
    }
    for name, own in runs.items():
        print(f"  {name}'s runs took {', '.join(f'{run[0]:.2f}' for run in own)} CPU seconds")
    show(figures)
    print(f"  Decompression alone takes {given.decompression_seconds():.2f} CPU seconds")
    check(answers)


def week(contenders: list[Contender], given: Input) -> None:
    figures: Figures = {"Ledger, ms": {}, "Disk, MiB": {}, "CPU seconds to fill": {}}
    answers = {}
    for each in contenders:
        with each:
            each.push(given.bodies)
            each.settle()
            each.compact()
        figures["CPU seconds to fill"][each.name] = each.usage.cpu_seconds
        figures["Disk, MiB"][each.name] = each.disk_mebibytes()
        with each:
            each.wait_until_idle()
            waits = []
            for _ in range(5):
                began = time.monotonic()
                answers[each.name] = each.ledger(given.start, given.end, given.step)
                waits.append(time.monotonic() - began)
        figures["Ledger, ms"][each.name] = 1000 * statistics.median(waits)
        shutil.rmtree(each.folder)
    show(figures)
    check(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("ingest", "week"))
    parser.add_argument("--peers", nargs="*", choices=[each.name for each in CONTENDERS[1:]])
    parser.add_argument("--keep", type=Path, help="keep the input here, and use it again")
    options = parser.parse_args()
    chosen = [each for each in CONTENDERS if each is Gputally or options.peers is None or each.name in options.peers]
    with tempfile.TemporaryDirectory() as scratch:
        contenders = [each(Path(scratch) / each.name) for each in chosen]
        if options.only != "week":
            print("Ingest of --nodes 128 --hours 4 --live", flush=True)
            ingest(contenders, fleet_input(128, 4, 30, True, options.keep))
        if options.only != "ingest":
            print("A week of --nodes 64 --hours 168 --step 60", flush=True)
            week(contenders, fleet_input(64, 168, 60, False, options.keep))


if __name__ == "__main__":
    main()
