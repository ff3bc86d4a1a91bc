"""The dashboard in Chromium over a large fleet, beside one a tenth of its size.

A page is usable once its figures are painted. Each load starts with an empty cache. Scrolling is in a low window,
since the map of 10,000 GPUs fits a usual one.
"""
import argparse
import gzip
import json
import re
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import server_bench as load
from support import peers
from support.chromium import Tab, chromium
from support.cli import PROGRAM
from support.cluster import field
from support.server import TOKEN, Server

LOADS = 5
SERIES = ("residency_ratio", "sm_active_ratio", "temperature_celsius", "owner_info")
# What each page has to show, as selectors.
MILESTONES = {
    "": {"overview: figures": ".funnel", "overview: SLOs": ".goal", "overview: audit, shared": ".trust"},
    "fleet": {"fleet map": ".cell, .mosaic"},
}
WATCH = """
window.seen = {};
new MutationObserver(() => {
  for (const selector of %s) {
    if (selector in seen || !document.querySelector(selector)) continue;
    seen[selector] = 0;
    requestAnimationFrame(() => setTimeout(() => (seen[selector] = performance.now())));
  }
}).observe(document, { childList: true, subtree: true });
"""
# Twenty pixels a frame is a brisk turn of a mouse wheel.
SCROLL = """(async () => {
  const frame = () => new Promise(requestAnimationFrame), gaps = [];
  for (let last = await frame(), way = 20; gaps.length < 600; ) {
    const before = scrollY;
    scrollBy(0, way);
    if (scrollY === before) way = -way;
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
})()"""


def bundle_kilobytes(server: Server) -> float:
    """All that a first visit loads, as it is sent."""
    page = server.call("/")[1]
    names, size = re.findall(r'"\./assets/([^"]+)"', page), len(gzip.compress(page.encode()))
    for name in names:
        with server.open(f"/assets/{name}", headers={"Accept-Encoding": "gzip"}) as reply:
            sent = reply.read()
        size += len(sent)
        if name.endswith(".css"):
            names += re.findall(r"url\(\./([^)]+)\)", gzip.decompress(sent).decode())
    return size / 1000


def keep_sending(server: Server, nodes: int, done: threading.Event) -> None:
    """A sample from every node each half minute, evenly spread."""
    link = load.connect(server.url)
    while True:
        for node in range(nodes):
            now = int(time.time())
            points = {name: load.samples(range(now, now + 1), *load.STORED[name]) for name in SERIES}
            series = (load.labels(node, gpu, name, now // 86400) + points[name] for gpu in range(8) for name in SERIES)
            load.post(link, b"".join(field(1, each) for each in series))
            if done.wait(30 / nodes):
                return


def resize(tab: Tab, height: int) -> None:
    tab.call("Emulation.setDeviceMetricsOverride", width=1440, height=height, deviceScaleFactor=1, mobile=False)


def top_figures(server: Server) -> dict[str, float]:
    """One look of `gputally top`, sorted by SM activity."""
    command = [str(PROGRAM), "top", "--server", server.url, "--token", TOKEN, "--sort", "sm", "--once"]
    times = []
    for _ in range(LOADS):
        began = time.monotonic()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.monotonic() - began)
    return {"top: one look, ms": 1000 * statistics.median(times)}


def visit(tab: Tab, server: Server) -> dict[str, float]:
    tab.open(server.ask("login-links", {})["url"])
    tab.submit("Log in")
    tab.call("Page.enable")
    selectors = [selector for page in MILESTONES.values() for selector in page.values()]
    tab.call("Page.addScriptToEvaluateOnNewDocument", source=WATCH % json.dumps(selectors))
    resize(tab, 900)
    audited = "document.querySelector('.trust') && performance.now()"
    figures = {"overview: audit for the first visitor, ms": peers.wait_for(lambda: tab.value(audited), "an audit", 300)}
    for path, milestones in MILESTONES.items():
        loads = []
        for _ in range(LOADS):
            tab.open("about:blank")
            tab.call("Network.clearBrowserCache")
            tab.open(f"{server.url}/{path}")
            done = f"{json.dumps(list(milestones.values()))}.every((each) => seen[each]) && seen"
            loads.append(peers.wait_for(lambda: tab.value(done), f"/{path}", 300))
        for name, selector in milestones.items():
            figures[f"{name}, ms"] = statistics.median(each[selector] for each in loads)
        resize(tab, 500)
        assert tab.value("document.documentElement.scrollHeight - innerHeight") > 200, "there is nothing to scroll"
        gaps = sorted(tab.value(SCROLL))
        resize(tab, 900)
        figures[f"{path or 'overview'}: frames a second while scrolling"] = 1000 / statistics.mean(gaps)
        figures[f"{path or 'overview'}: 99th percentile frame, ms"] = gaps[len(gaps) * 99 // 100]
    return figures


def measure(folder: Path, nodes: int, days: int) -> dict[str, float]:
    with Server(folder, env={"GPUTALLY_CHECK_REPLIES": "0"}) as server, tempfile.TemporaryDirectory() as profile:
        hour, series = int(time.time()) // 3600 * 3600, {name: load.STORED[name] for name in SERIES}
        if not server.ask("status")["ledger"]:
            print(f"Filling {days} days of {nodes * load.GPUS} GPUs at a sample an hour.", flush=True)
            load.fill(server.url, nodes, range(hour - days * 86400, hour - 3600, 3600), series)
            peers.wait_for(lambda: server.call("ledger")[0] == 200, "the ledger", 3600)
        load.fill(server.url, nodes, range(int(time.time()) - 1800, int(time.time()), 30), series)
        done = threading.Event()
        sender = threading.Thread(target=keep_sending, args=(server, nodes, done))
        sender.start()
        try:
            server.ask("ledger")
            peers.wait_for(lambda: server.ask("status")["unsummed_hours"] <= 2, "the sums", 1800)
            caught_up = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 900))
            peers.wait_for(lambda: (server.ask("alerts")["judged_until"] or "") > caught_up, "the rules", 1800)
            assert server.ask("fleet")["gpus"] == nodes * load.GPUS
            with chromium(Path(profile)) as tab:
                print(f"Measuring {nodes * load.GPUS} GPUs.", flush=True)
                figures = visit(tab, server)
            return figures | top_figures(server) | {"bundle with its font, kB gzipped": bundle_kilobytes(server)}
        finally:
            done.set()
            sender.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1250)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--folder", type=Path, help="keep the history here, and use it again")
    options = parser.parse_args()
    sizes = (options.nodes // 10, options.nodes)
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measure((options.folder or Path(scratch)) / str(nodes), nodes, options.days) for nodes in sizes)
    print(f"{'GPUs':48}{sizes[0] * load.GPUS:8}{sizes[1] * load.GPUS:8}   ratio")
    for name in small:
        print(f"{name:48}{small[name]:8.0f}{large[name]:8.0f}{large[name] / small[name]:8.2f}")


if __name__ == "__main__":
    main()
