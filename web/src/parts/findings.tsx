import { useState } from "react";
import { request } from "../api/client";
import { StateName } from "../charts/states";
import { ago, amount, counted, duration, moment, money, percent, secondsOf, shortModel, sum } from "../lib/format";
import { useSettled } from "../lib/hooks";
import { around, hasWorkload, subjectHref, subjectName } from "../lib/links";
import { Async, Empty, Loading } from "../ui/Async";
import { Badge, Button, Facts, Stat } from "../ui/basics";
import { Code } from "../ui/Code";
import { Action, FormDialog, openDialog } from "../ui/Dialog";
import { Check, Input, Select } from "../ui/form";
import { Link } from "../ui/Link";
import { Explained, Term } from "../ui/Tip";
import {
  ALERT_LISTS,
  AlertActions,
  AlertBadges,
  AlertHead,
  alertHref,
  AlertNotes,
  LENGTHS,
  useAlerts,
  type Alert,
} from "./alerts";
import { AtListPrices, usesListPrices } from "./ledger";
import { NothingRecorded } from "./timeline";
import { findingKey, KINDS, targetOf, type Finding, type Findings } from "./useFindings";

/** As in the audit, snoozed findings count: they still cost. */
export function ReclaimableStat({ findings }: { findings: Findings }) {
  const { audit, ongoing, snoozed, currency, recorded } = findings;
  const priced = ongoing.flatMap((each) => each.monthly_cost ?? []);
  const known = audit.data && recorded && (priced.length > 0 || ongoing.length === 0);
  const gpus = sum(ongoing.map((each) => each.gpus));
  const found = ongoing.some((each) => each.dated && each.until === audit.data?.window.to)
    ? `${counted(ongoing.length, "finding")} at the range's end`
    : counted(ongoing.length, "ongoing finding");
  return (
    <Stat
      label={<Term name="reclaimable" />}
      before={(priced.length < ongoing.length || findings.unjudged > 0) && "at least"}
      value={audit.isPending ? undefined : money(known ? sum(priced) : null, currency)}
      after="a month"
    >
      {audit.data && (ongoing.length === 0 ? "No ongoing finding" : `${counted(gpus, "GPU")} in ${found}`)}
      {snoozed.length > 0 && `, ${amount(snoozed.length)} snoozed`}
      {priced.length > 0 && usesListPrices(audit.data) && <AtListPrices />}
    </Stat>
  );
}

function Kind({ kind }: Pick<Finding, "kind">) {
  return kind === "idle" || kind === "hollow" ? <StateName state={kind} /> : <Term name={kind} />;
}

function FindingHead({ finding, currency }: { finding: Finding; currency: string }) {
  const { ongoing, since, until, nodes } = finding;
  const current = ongoing && !finding.dated;
  return (
    <div className="entry">
      <div>
        <div className="row">
          <h3>
            <Link href={subjectHref(finding, around(since, current ? null : until))}>{subjectName(finding)}</Link>
          </h3>
          <Badge>
            <Kind kind={finding.kind} />
          </Badge>
        </div>
        <Facts
          items={[
            `${amount(finding.gpus)} × ${shortModel(finding.model)}`,
            nodes.length > 1 ? `${nodes.length} nodes` : hasWorkload(finding) && finding.node,
            hasWorkload(finding) && finding.team && `team ${finding.team}`,
            `for ${finding.older ? "at least " : ""}${duration(secondsOf(until) - secondsOf(since))}${current ? "" : `, ${ongoing ? "as of" : "until"} ${moment(until)}`}`,
            finding.alert && <Link href={alertHref(finding.alert)}>alert {finding.alert.rule}</Link>,
            finding.attribution === "inferred" && <Term name="inferred" />,
            finding.estimated && <Term name="estimated" />,
          ]}
        />
      </div>
      <div className="price">
        <b>{money(ongoing ? finding.monthly_cost : finding.cost, currency)}</b>
        <div className="soft small">{finding.cost === null ? "no price" : ongoing ? "a month" : "in all"}</div>
      </div>
    </div>
  );
}

function SnoozeDialog({ finding }: { finding: Finding }) {
  const [length, setLength] = useState("7d");
  const [reason, setReason] = useState("");
  const [silences, setSilences] = useState(false);
  const loud = finding.alert?.muted ? undefined : finding.alert;
  const save = async () => {
    await request("post", "snoozes", { body: { ...targetOf(finding), for: length, reason } });
    if (loud && silences) await request("post", "silences", { body: { alert: loud.id, for: length, reason } });
  };
  return (
    <FormDialog
      title={`Snooze ${subjectName(finding)}`}
      verb="Snooze"
      change={save}
      affects={["snoozes", ...ALERT_LISTS]}
      done="Snoozed."
    >
      <p className="soft">It leaves everyone's lists of waste for this time. Its cost is still counted.</p>
      <Select label="For" value={length} onChange={setLength} options={LENGTHS} />
      <Input
        label="Reason"
        required={silences}
        placeholder="Kept warm for Monday's demo"
        value={reason}
        onChange={setReason}
      />
      {loud && <Check label="Silence its alert for as long" value={silences} onChange={setSilences} />}
    </FormDialog>
  );
}

function ItsAlert({ alert }: { alert: Alert }) {
  return (
    <div className="its-alert stack tight">
      <div className="row apart">
        <div className="row">
          <AlertBadges alert={alert} />
          <p className="soft">
            The alert <Link href={alertHref(alert)}>{alert.rule}</Link> fired {ago(alert.fired_at ?? alert.since)}.
          </p>
        </div>
        <div className="row">
          <AlertActions alert={alert} />
        </div>
      </div>
      <AlertNotes alert={alert} />
    </div>
  );
}

interface DetailsProps {
  finding: Finding;
  currency: string;
  /** Also offers what can be done with its alert. */
  whole?: boolean;
}

export function FindingDetails({ finding, currency, whole }: DetailsProps) {
  const { snooze, alert, dated, action, advice } = finding;
  const ongoing = finding.ongoing && !dated;
  return (
    <div className="stack tight">
      <FindingHead finding={finding} currency={currency} />
      <p className="prose">
        <Explained>{finding.evidence}</Explained>{" "}
        {ongoing &&
          finding.cost !== null &&
          `It has cost ${money(finding.cost, currency)} since ${moment(finding.since)}.`}
      </p>
      {ongoing && <p className="prose soft">{advice}</p>}
      {dated && (
        <p className="remark">
          It was still going on at that time, and may have changed since.{" "}
          <Link href={subjectHref(finding)}>Look at it now</Link> before you act.
        </p>
      )}
      {alert && !whole && <AlertNotes alert={alert} />}
      {snooze && (
        <p className="remark">
          Snoozed by {snooze.by} until {moment(snooze.until)}
          {snooze.reason ? `: ${snooze.reason}` : "."}
        </p>
      )}
      {ongoing && (
        <div className="entry-foot">
          {action !== advice && <Code>{action}</Code>}
          {snooze ? (
            <Action
              change={() => request("delete", "snoozes/{id}", { params: { id: snooze.id } })}
              affects={["snoozes"]}
              done="It is back on the list."
            >
              End the snooze
            </Action>
          ) : (
            <Button icon="clock" onClick={() => openDialog(<SnoozeDialog finding={finding} />)}>
              Snooze
            </Button>
          )}
        </div>
      )}
      {alert && whole && <ItsAlert alert={alert} />}
    </div>
  );
}

export function NoFindings({ findings: { snoozed, unjudged, recorded } }: { findings: Findings }) {
  if (!recorded) return <NothingRecorded />;
  if (snoozed.length > 0) return <Empty icon="clock" title={`All that was found is snoozed (${snoozed.length})`} />;
  if (unjudged > 0) {
    return (
      <Empty title="No ongoing waste was found">
        But {percent(unjudged)} of allocated time was <Term name="unverified">unverified</Term> or{" "}
        <Term name="unobserved">unobserved</Term>, and could not be judged.
      </Empty>
    );
  }
  return (
    <Empty icon="good" title="Nothing to reclaim">
      No GPU has been idle or hollow for long enough.
    </Empty>
  );
}

/** The costliest few. */
export function TopFindings({ findings }: { findings: Findings }) {
  const alerts = useAlerts().data;
  const waitedLong = useSettled(findings.audit.isPending && alerts !== undefined, 500);
  const costly = (alerts?.alerts ?? []).filter((alert) => KINDS[alert.signal] && alert.monthly_cost && !alert.muted);
  // A large fleet's audit takes a while, and its open alerts tell of most of the same.
  if (alerts && findings.audit.isPending && waitedLong && costly.length > 0) {
    return (
      <>
        <ol className="items">
          {costly
            .sort((a, b) => (b.monthly_cost ?? 0) - (a.monthly_cost ?? 0))
            .slice(0, 5)
            .map((alert) => (
              <li key={alert.id}>
                <AlertHead alert={alert} currency={alerts.currency} />
              </li>
            ))}
        </ol>
        <Loading height={36} doing="These are open alerts. The whole range is still being searched…" />
      </>
    );
  }
  return (
    <Async query={findings.audit} height={220} doing="Looking for waste…">
      {() =>
        findings.open.length === 0 ? (
          <NoFindings findings={findings} />
        ) : (
          <ol className="items">
            {findings.open.slice(0, 5).map((finding) => (
              <li key={findingKey(finding)}>
                <FindingHead finding={finding} currency={findings.currency} />
              </li>
            ))}
          </ol>
        )
      }
    </Async>
  );
}
