import { FRESH, useApi, type Schemas } from "../api/client";
import { useFleet } from "../api/me";
import { MINUTE, secondsOf } from "../lib/format";
import { hasWorkload } from "../lib/links";
import type { Range } from "../lib/range";
import { isEmpty, unjudged } from "../lib/states";
import { useAlerts, type Alert } from "./alerts";

export type Finding = Schemas["Finding"] & {
  snooze?: Schemas["Snooze"];
  /** It was there when the range began. */
  older?: boolean;
  /** It was going on when the range or the samples ended, and that is too long ago to act on. */
  dated?: boolean;
  /** The open alert that tells of it. */
  alert?: Alert;
};

type Target = Pick<Schemas["Finding"], "kind" | "cluster" | "team" | "namespace" | "workload" | "node">;

/** What a snooze is matched by. A pod may move between nodes and is still the same finding. */
export function targetOf({ kind, cluster, team, namespace, workload, node }: Target) {
  return { kind, cluster, team, namespace, workload, node: namespace && hasWorkload({ workload }) ? null : node };
}

const targetKey = (it: ReturnType<typeof targetOf>) =>
  JSON.stringify([it.kind, it.cluster, it.team, it.namespace, it.workload, it.node]);

/** The kind of finding that tells of the same thing as a signal. */
export const KINDS: Partial<Record<Alert["signal"], Finding["kind"]>> = {
  idle: "idle",
  hollow: "hollow",
  hung: "hollow",
  stuck: "stuck",
  straggler: "straggler",
  unrequested: "unrequested",
  empty: "empty-node",
};

function alertsByTarget(alerts: Alert[] = []) {
  const entries = alerts.flatMap((alert) => {
    const kind = alert.over === "workload" || alert.signal === "empty" ? KINDS[alert.signal] : undefined;
    return kind ? [[targetKey(targetOf({ ...alert, kind })), alert] as const] : [];
  });
  // The most urgent comes first, and has to win.
  return new Map(entries.reverse());
}

// More than an audit is shared for, with the rounding of its window.
const DATED_AFTER = 30 * MINUTE;

/**
 * The audit reads every node-hour, so no page waits for it and it is seldom asked again. `row` is the time in which the
 * `wanted` findings were looked for, where that is not all of the audit's.
 */
export function useFindings(
  range: Range,
  wanted: (finding: Finding) => boolean = () => true,
  { enabled = true, row }: { enabled?: boolean; row?: Schemas["Row"] } = {},
) {
  const audit = useApi("audit", { ...range, by: "cluster", reuse: true }, { fresh: FRESH.slow, enabled });
  const snoozes = new Map(useApi("snoozes").data?.snoozes.map((snooze) => [targetKey(snooze), snooze]));
  const alerts = alertsByTarget(useAlerts().data?.alerts);
  const present = secondsOf(useFleet().data?.at ?? 0);
  const all = (audit.data?.findings ?? []).filter(wanted).map((finding): Finding => {
    const dated = finding.ongoing && secondsOf(finding.until) < present - DATED_AFTER;
    return {
      ...finding,
      dated,
      older: secondsOf(finding.since) <= secondsOf(audit.data?.window.from ?? 0),
      snooze: snoozes.get(targetKey(targetOf(finding))),
      alert: finding.ongoing && !dated ? alerts.get(targetKey(targetOf(finding))) : undefined,
    };
  });
  const ongoing = all.filter((each) => each.ongoing).sort((a, b) => (b.monthly_cost ?? 0) - (a.monthly_cost ?? 0));
  return {
    audit,
    currency: audit.data?.currency ?? "",
    unjudged: unjudged(row ?? audit.data?.total),
    recorded: !audit.data || !isEmpty(audit.data.total),
    ongoing,
    open: ongoing.filter((each) => !each.snooze),
    snoozed: ongoing.filter((each) => each.snooze),
    ended: all.filter((each) => !each.ongoing),
  };
}
export type Findings = ReturnType<typeof useFindings>;

export const findingKey = (finding: Finding) => targetKey(targetOf(finding)) + finding.since + finding.devices.join();
