import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { memo, useLayoutEffect, useMemo, useState } from "react";
import { StateBar } from "../../charts/states";
import { amount, byName, counted, distinct, shortModel } from "../../lib/format";
import { nameOf } from "../../lib/glossary";
import { useWidth } from "../../lib/hooks";
import { nodeHref } from "../../lib/links";
import { totalOf } from "../../lib/states";
import { alertHref, SEVERITIES, useAlerts, type Alert } from "../../parts/alerts";
import { Badge, classes, Facts } from "../../ui/basics";
import { Icon } from "../../ui/Icon";
import { Link } from "../../ui/Link";
import { Term, tip } from "../../ui/Tip";
import { GpuTip, nameOfGpu } from "./GpuTip";
import { countStates, DARK_HEAT, figureOn, nodeKey, paint, type Look, type MapNode, type Matches } from "./model";
import { BAND_HEIGHT, bandsOf, Mosaic, pitchFor, type Block } from "./Mosaic";

// Beyond this many nodes each gets less room.
const ROOMY_NODES = 120;
const ROOMY_NODES_ON_A_PHONE = 16;
// And beyond this many none has a name, so that the whole fleet can be seen at once.
const NAMED_NODES = 240;
const GAP = 8;
const KEPT_END = 8;

/** The most urgent open alert about each machine itself. */
function useFaults() {
  const alerts = useAlerts().data?.alerts;
  return useMemo(() => {
    const ofNodes = (alerts ?? []).filter((alert) => alert.over === "node" || alert.over === "device");
    return new Map(ofNodes.reverse().map((alert) => [nodeKey(alert), alert]));
  }, [alerts]);
}

function Fault({ alert }: { alert: Alert }) {
  const { tone } = SEVERITIES[alert.severity];
  return (
    <Link
      href={alertHref(alert)}
      className={classes("named toned", tone)}
      aria-label={alert.summary}
      {...tip(() => alert.summary)}
    >
      <Icon name={tone} />
    </Link>
  );
}

/** The nodes of a pool differ only at their ends, so a long name is shortened in the middle. */
function Shortened({ name }: { name: string }) {
  if (name.length <= 2 * KEPT_END) return <span>{name}</span>;
  return (
    <>
      <span>{name.slice(0, -KEPT_END)}</span>
      {name.slice(-KEPT_END)}
    </>
  );
}

interface TileProps {
  node: MapNode;
  look: Look;
  dense: boolean;
  fault?: Alert;
}

const NodeTile = memo(function NodeTile({ node, look, dense, fault }: TileProps) {
  const workloads = distinct(node.gpus.flatMap((gpu) => gpu.holders.map((holder) => holder.workload))).join(", ");
  return (
    <div className="map-node">
      <header>
        <Link href={node.node ? nodeHref(node) : undefined} title={node.name} aria-label={node.name}>
          <Shortened name={node.name} />
        </Link>
        {node.silent ? <Badge tone="warn">Silent</Badge> : fault && <Fault alert={fault} />}
      </header>
      <div className="cells">
        {node.gpus.map((gpu, at) => {
          const { state, color } = paint(gpu, look.by, look.teams);
          const wanted = look.matches(node, gpu);
          const figure = dense || !wanted || gpu.instance !== null ? null : figureOn(gpu, look.by);
          // The keyboard reaches a GPU through its node's page, not through ten thousand stops.
          return (
            <Link
              key={at}
              href={nodeHref(node, undefined, gpu.device)}
              tabIndex={-1}
              aria-label={`${nameOfGpu(gpu)}: ${nameOf(gpu.state)}`}
              className={classes(
                "cell",
                state && `fill-${state}`,
                gpu.instance !== null && "slice",
                look.by === "temperature" && (gpu.temperature ?? 0) >= DARK_HEAT && "hot",
                !wanted && "faded",
              )}
              style={{ background: color }}
              {...tip(() => <GpuTip node={node} gpu={gpu} />)}
            >
              {figure}
            </Link>
          );
        })}
      </div>
      {!dense && (
        <p title={workloads}>
          {workloads || (node.gpus.every((gpu) => gpu.state === "free") ? "Free" : "No known workload")}
        </p>
      )}
    </div>
  );
});

function PoolHead({ nodes, matches }: { nodes: MapNode[]; matches: Matches }) {
  const counts = useMemo(() => countStates(nodes, matches), [nodes, matches]);
  return (
    <div className="map-pool">
      <h2>{nodes[0]?.pool ?? "No pool"}</h2>
      <Facts
        items={[
          nodes[0]?.cluster,
          distinct(nodes.map((node) => shortModel(node.model))).join(", "),
          `${counted(totalOf(counts), "GPU")} on ${counted(nodes.length, "node")}`,
          counts.free && <b>{amount(counts.free)} free</b>,
        ]}
      />
      <StateBar values={counts} unit="GPUs" />
    </div>
  );
}

type Row = { pool: MapNode[] } | { tiles: MapNode[] } | { blocks: Block[] };

/** `arrange` gives the rows of one pool. */
function rowsOf(nodes: MapNode[], arrange: (members: MapNode[]) => Row[]): Row[] {
  const pools = new Map<string, MapNode[]>();
  for (const node of nodes) {
    const key = `${node.cluster ?? ""}\n${node.pool ?? ""}`;
    if (!pools.get(key)?.push(node)) pools.set(key, [node]);
  }
  return [...pools].sort(([a], [b]) => byName(a, b)).flatMap(([, pool]) => [{ pool }, ...arrange(pool)]);
}

const tilesOf = (nodes: MapNode[], across: number) =>
  Array.from({ length: Math.ceil(nodes.length / across) }, (_, row) => ({
    tiles: nodes.slice(row * across, (row + 1) * across),
  }));

/** Only the rows on the screen exist, so its cost does not grow with the fleet. */
export function FleetMap({ nodes, look }: { nodes: MapNode[]; look: Look }) {
  const [ref, width] = useWidth<HTMLDivElement>();
  const faults = useFaults();
  const [top, setTop] = useState(0);
  const named = nodes.length <= NAMED_NODES;
  const dense = nodes.length > (width < 500 ? ROOMY_NODES_ON_A_PHONE : ROOMY_NODES);
  const across = Math.max(1, Math.floor((width + GAP) / ((dense ? 164 : 268) + GAP)));
  const rows = useMemo(() => {
    if (width === 0) return [];
    return rowsOf(nodes, (pool) =>
      named ? tilesOf(pool, across) : bandsOf(pool, width, pitchFor(nodes.length)).map((blocks) => ({ blocks })),
    );
  }, [nodes, named, across, width]);
  // Small pools spread out rather than leave a column empty.
  const columns = Math.max(Math.ceil(across * 0.7), ...rows.map((row) => ("tiles" in row ? row.tiles.length : 0)));
  const list = useWindowVirtualizer({
    count: rows.length,
    estimateSize: () => (!named ? BAND_HEIGHT : dense ? 58 : 100),
    overscan: 6,
    scrollMargin: top,
  });
  // What is above the map comes and goes.
  useLayoutEffect(() => {
    const measure = () => setTop(ref.current?.offsetTop ?? 0);
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    measure();
    return () => observer.disconnect();
  }, [ref]);

  const drawn = (row: Row) => {
    if ("pool" in row) return <PoolHead nodes={row.pool} matches={look.matches} />;
    if ("blocks" in row) return <Mosaic blocks={row.blocks} {...{ width, look, faults }} />;
    return (
      <div className="map-nodes" style={{ gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))` }}>
        {row.tiles.map((node, at) => (
          <NodeTile key={at} {...{ node, look, dense }} fault={faults.get(nodeKey(node))} />
        ))}
      </div>
    );
  };
  return (
    <>
      {!named && (
        <p className="soft small">
          A square is a GPU or a <Term name="mig" /> instance, and a block a node.{" "}
          {faults.size > 0 && "A frame is an open alert about it. "}
          Search or filter down to {NAMED_NODES} nodes to see their names.
        </p>
      )}
      <div ref={ref} className={classes("map", dense && "dense")} style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => (
          <div key={index} ref={list.measureElement} data-index={index} style={{ translate: `0 ${start - top}px` }}>
            {rows[index] && drawn(rows[index])}
          </div>
        ))}
      </div>
      {named && (
        <p className="soft small">
          A square is a GPU, and a narrow one a <Term name="mig" /> instance.{" "}
          {!dense && look.by === "state" && (
            <>
              Its figure is its latest <Term name="smActive">true utilization</Term>, in percent.
            </>
          )}{" "}
          {faults.size > 0 && "A sign beside a node's name is an open alert about it."}
        </p>
      )}
    </>
  );
}
