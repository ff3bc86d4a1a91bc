import type { ComponentProps } from "react";
import { Page } from "../../shell/Page";

const TABS = [
  ["alerts", "Now"],
  ["alerts/past", "Past"],
  ["alerts/silences", "Silences"],
  ["alerts/rules", "Rules"],
] as const;

export function AlertsPage(props: Omit<ComponentProps<typeof Page>, "title" | "tabs">) {
  return <Page title="Alerts" tabs={TABS} {...props} />;
}
