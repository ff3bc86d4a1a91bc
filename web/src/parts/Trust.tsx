import type { UseQueryResult } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { capitalized, counted } from "../lib/format";
import { isEmpty } from "../lib/states";
import { Problem } from "../ui/Async";
import { Badge, Notice } from "../ui/basics";
import { Code } from "../ui/Code";
import { Icon } from "../ui/Icon";
import { Explained } from "../ui/Tip";

const TONES = { error: "bad", warning: "warn", info: "info" } as const;

function Diagnosis({ severity, code, cluster, message, fix, queries }: Schemas["Diagnosis"]) {
  return (
    <li className="stack tight">
      <div className="row">
        <Badge tone={TONES[severity]}>{capitalized(severity)}</Badge>
        <code>{code}</code>
        {cluster && <span className="soft">in {cluster}</span>}
      </div>
      <p>
        <Explained>{message}</Explained>
      </p>
      {fix && (
        <p>
          <b>Fix:</b> {fix}
        </p>
      )}
      {queries.map((query) => (
        <Code key={query} label="query that checks this">
          {query}
        </Code>
      ))}
    </li>
  );
}

/** Whether the monitoring behind the figures is sound. With `faultsOnly`, a sound one is not mentioned. */
export function Trust({ audit, faultsOnly }: { audit: UseQueryResult<Schemas["Audit"]>; faultsOnly?: boolean }) {
  if (!audit.data || audit.isPlaceholderData) {
    if (faultsOnly) return null;
    if (audit.error) return <Problem error={audit.error} retry={audit.refetch} />;
    return (
      <Notice tone="info" role="status">
        Checking whether these numbers can be trusted…
      </Notice>
    );
  }
  const { diagnosis, total } = audit.data;
  const count = (severity: string) => diagnosis.filter((each) => each.severity === severity).length;
  const [errors, warnings] = [count("error"), count("warning")];
  const tone = errors > 0 ? "bad" : warnings > 0 ? "warn" : "good";
  if (tone === "good" && (faultsOnly || isEmpty(total))) return null;
  const found = [errors > 0 && counted(errors, "fault"), warnings > 0 && counted(warnings, "warning")].filter(Boolean);
  const verdict = (
    <>
      <strong>
        {
          {
            bad: "Do not trust these numbers yet.",
            warn: "These numbers have limits.",
            good: "These numbers can be trusted.",
          }[tone]
        }
      </strong>{" "}
      The monitoring {tone === "good" ? "passed every check" : `has ${found.join(" and ")}`}.
    </>
  );
  return (
    <div className="trust">
      <Notice tone={tone}>
        {diagnosis.length === 0 ? (
          verdict
        ) : (
          <details>
            <summary>
              {verdict}{" "}
              <span className="more">
                {tone === "good" ? counted(diagnosis.length, "note") : "Causes and fixes"}
                <Icon name="down" />
              </span>
            </summary>
            <ul className="items">
              {diagnosis.map((each, at) => (
                <Diagnosis key={at} {...each} />
              ))}
            </ul>
          </details>
        )}
      </Notice>
    </div>
  );
}
