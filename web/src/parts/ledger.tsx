import type { Schemas } from "../api/client";
import { Meter, StateBar } from "../charts/states";
import { amount, money, percent } from "../lib/format";
import { hoursOf } from "../lib/states";
import { Figure, Stat } from "../ui/basics";
import type { Column } from "../ui/Table";
import { Term } from "../ui/Tip";
import { Shift, type Earlier } from "./Shift";

// A ledger row as every page shows it.
type Row = Schemas["Row"];
interface Priced {
  row?: Row;
  currency?: string;
  /** The prices are a cloud's list prices. */
  listed?: boolean;
}

/** As in the terminal: where a price is missing, the part that has one is a lower bound. */
const costOf = (row: Row) => ({ value: row.cost ?? (row.priced_cost || null), atLeast: row.cost === null });
const wasteOf = (row: Row) => ({
  value: row.wasted_cost ?? (row.priced_wasted_cost || null),
  atLeast: row.wasted_cost === null || row.wasted_is_lower_bound,
});

/** Said where a mean rests on only part of the time. */
function coverageNote(row: Row, signal: string) {
  const share = row.coverage[signal];
  return share != null && share > 0 && share < 0.95 ? `, measured for ${percent(share)} of the time` : "";
}

export function UtilizationStats({ row, earlier }: { row?: Row; earlier?: Earlier }) {
  return (
    <>
      <Stat
        label={<Term name="residency" />}
        value={row && percent(row.residency)}
        paired
        after={<Shift of="residency" {...{ row, earlier }} />}
      >
        <div className="stack tight">
          <Meter value={row?.residency ?? null} color="var(--residency)" />
          <span>Time with a kernel running{row && coverageNote(row, "residency")}</span>
        </div>
      </Stat>
      <Stat
        label={<Term name="smActive" />}
        value={row && percent(row.true_utilization)}
        after={<Shift of="true_utilization" {...{ row, earlier }} />}
      >
        <div className="stack tight">
          <Meter value={row?.true_utilization ?? null} color="var(--sm)" />
          <span>
            {row?.true_utilization === null ? "SM activity is not collected" : "Multiprocessors at work"}
            {row && coverageNote(row, "true_utilization")}
          </span>
        </div>
      </Stat>
    </>
  );
}

/** Ends the note under a sum of money that is an estimate. */
export function AtListPrices() {
  return (
    <>
      , at <Term name="listPrices">list prices</Term>
    </>
  );
}

export function CostStat({ row, currency = "", listed }: Priced) {
  return (
    <Stat
      label={<Term name="cost" />}
      before={row && costOf(row).atLeast && "at least"}
      value={row && money(costOf(row).value, currency)}
    >
      {row && (
        <>
          {amount(row.allocated_hours)} <Term name="gpuHour" />
          {listed && costOf(row).value !== null && <AtListPrices />}
          {row.cost === null && "; a model has no price"}
        </>
      )}
    </Stat>
  );
}

/** Beside a sum for a month it needs `after`, to say what time it is for. */
export function WastedStat({ row, currency = "", listed, after }: Priced & { after?: string }) {
  const hours = row ? row.hours.idle + row.hours.hollow : 0;
  return (
    <Stat
      label={<Term name="wasted" />}
      before={row && wasteOf(row).atLeast && "at least"}
      value={row && money(wasteOf(row).value, currency)}
      after={after}
    >
      {row && row.allocated_hours > 0 && (
        <>
          {percent(hours / row.allocated_hours)} of allocated time was <Term name="idle">idle</Term> or{" "}
          <Term name="hollow">hollow</Term>
          {listed && wasteOf(row).value !== null && <AtListPrices />}
          {row.wasted_cost === null && "; a model has no price"}
        </>
      )}
    </Stat>
  );
}

export const usesListPrices = (ledger?: Schemas["Ledger"]) => ledger?.prices.some((price) => price.estimate);

export function ledgerColumns<T>(rowOf: (item: T) => Row, currency: string): Column<T>[] {
  const figure = (value: (row: Row) => number | null, format: (value: number | null) => string) => ({
    kind: "figure" as const,
    sort: (item: T) => value(rowOf(item)),
    cell: (item: T) => <Figure>{format(value(rowOf(item)))}</Figure>,
  });
  const priced = (sumOf: typeof costOf) => ({
    kind: "figure" as const,
    sort: (item: T) => sumOf(rowOf(item)).value,
    cell(item: T) {
      const { value, atLeast } = sumOf(rowOf(item));
      return <Figure atLeast={atLeast}>{money(value, currency)}</Figure>;
    },
  });
  return [
    { title: "GPU-hours", term: "allocated", ...figure((row) => row.allocated_hours, amount) },
    { title: "States", kind: "bar", minor: true, cell: (item) => <StateBar values={hoursOf(rowOf(item))} /> },
    { title: "Reported", term: "residency", minor: true, ...figure((row) => row.residency, percent) },
    { title: "True", term: "smActive", minor: true, ...figure((row) => row.true_utilization, percent) },
    { title: "Cost", term: "cost", ...priced(costOf) },
    { title: "Wasted", term: "wasted", ...priced(wasteOf) },
  ];
}
