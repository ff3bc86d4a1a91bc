import type { ComponentProps } from "react";
import { Page } from "../../shell/Page";

const TABS = [
  ["cost", "Cost"],
  ["cost/slos", "SLOs"],
  ["cost/bills", "Bills"],
  ["cost/review", "Monthly review"],
] as const;

export function CostPage(props: Omit<ComponentProps<typeof Page>, "title" | "tabs">) {
  return <Page title="Cost and SLOs" tabs={TABS} {...props} />;
}
