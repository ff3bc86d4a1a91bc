import type { Query } from "@tanstack/react-query";
import { createStore } from "../lib/store";
import { apiUrl, queries, request, type Schemas } from "./client";

/** `stale`: the stream is open and has stopped talking, as behind a proxy that buffers. */
type Connection = "connecting" | "live" | "stale" | "disconnected";

export const connection = createStore<Connection>("connecting");
/** When the server was last heard, by this browser's clock. */
export const heardAt = createStore(0);

// The server sends an event at least every 15 seconds.
const STALE_AFTER = 40_000;
const RETRY_AFTER = 2000;

let source: EventSource | undefined;
let openedAt = 0;

/** What is asked once, such as a plan or a replay, stays as it is unless it failed. */
const missedUpdates = (query: Query) => Number.isFinite(query.meta?.fresh) || query.state.error !== null;

function open() {
  source?.close();
  openedAt = Date.now();
  source = new EventSource(apiUrl("events"));
  source.addEventListener("fleet", (event: MessageEvent<string>) => {
    const wasAway = connection.get() === "disconnected" || connection.get() === "stale";
    heardAt.set(Date.now());
    connection.set("live");
    queries.setQueryData(["fleet", {}], JSON.parse(event.data) as Schemas["Fleet"]);
    if (wasAway) void queries.invalidateQueries({ predicate: missedUpdates });
    else refresh();
  });
  source.onerror = () => {
    // A browser gives up for good on a proxy's 502, so reconnecting is not left to it.
    close();
    connection.set("disconnected");
    // A stream does not tell why it failed. If the login has ended, this leads to the login page.
    request("get", "me").catch(() => undefined);
  };
}

function close() {
  source?.close();
  source = undefined;
}

/** Asks again for what is on the screen, is older than the last event and has outlived its freshness. */
function refresh() {
  for (const query of queries.getQueryCache().findAll({ type: "active", fetchStatus: "idle" })) {
    const answeredAt = Math.max(query.state.dataUpdatedAt, query.state.errorUpdatedAt);
    const due = answeredAt + Number(query.meta?.fresh) * 1000 <= Date.now();
    if (due && answeredAt < heardAt.get()) void queries.refetchQueries({ queryKey: query.queryKey, exact: true });
  }
}

function tick() {
  const now = Date.now();
  // Browsers allow six connections to a host, so a tab that nobody looks at gives its own back.
  if (document.hidden) {
    close();
    if (connection.get() === "live") connection.set("connecting");
  } else if (!source) {
    if (now - openedAt >= RETRY_AFTER) open();
  } else if (now - Math.max(heardAt.get(), openedAt) > STALE_AFTER) {
    connection.set("stale");
    open();
  } else if (connection.get() === "live") {
    refresh();
  }
}

export function goLive() {
  tick();
  setInterval(tick, 1000);
  document.addEventListener("visibilitychange", tick);
}
