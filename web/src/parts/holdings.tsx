import { useMemo } from "react";
import { FRESH, useApi, type Reply } from "../api/client";
import { unpack } from "../api/map";
import { presentIn, Swatch } from "../charts/states";
import { amount } from "../lib/format";
import type { Subject } from "../lib/links";
import type { ByState } from "../lib/states";
import { Term } from "../ui/Tip";

const keyOf = ({ cluster, namespace, workload }: Subject) => JSON.stringify([cluster, namespace, workload]);

/** The GPUs that each workload holds now. Sharers of a card are counted as splitting it equally. */
function holdingsOf(map: Reply<"map">) {
  const held = new Map<string, ByState>();
  for (const node of unpack(map)) {
    for (const { holders, state, weight } of node.gpus) {
      for (const key of holders.map((holder) => keyOf({ ...node, ...holder }))) {
        held.set(key, { ...held.get(key), [state]: (held.get(key)?.[state] ?? 0) + weight / holders.length });
      }
    }
  }
  return held;
}

/** Once it is known: a workload's GPUs by state, or undefined where it holds none. */
export function useHoldings() {
  const map = useApi("map", undefined, { fresh: FRESH.recent }).data;
  const held = useMemo(() => map && holdingsOf(map), [map]);
  return held && ((workload: Subject) => held.get(keyOf(workload)));
}

export function Held({ states }: { states: ByState }) {
  return presentIn(states).map((state) => (
    <div key={state} className="named whole">
      <Swatch state={state} />
      {amount(states[state])} <Term name={state}>{state}</Term>
    </div>
  ));
}
