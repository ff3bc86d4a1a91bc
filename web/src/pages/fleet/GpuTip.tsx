import type { Gpu, MapNode } from "../../api/map";
import { Swatch } from "../../charts/states";
import { celsius, percent, shortModel } from "../../lib/format";
import { nameOf } from "../../lib/glossary";
import { gpuName, subjectName } from "../../lib/links";
import { Pairs } from "../../ui/Tip";

export const nameOfGpu = (gpu: Gpu) =>
  gpu.device === null ? "A GPU that nothing reports" : gpuName(gpu.device, gpu.instance);

export function GpuTip({ node, gpu }: { node: MapNode; gpu: Gpu }) {
  const state = (
    <span className="named">
      <Swatch state={gpu.state} />
      {nameOf(gpu.state)}
    </span>
  );
  return (
    <>
      <strong>
        {nameOfGpu(gpu)} on {node.name}
      </strong>
      <Pairs
        rows={[
          ["State", state],
          ...gpu.holders.map((holder): [string, string] => ["Held by", `${subjectName(holder)} (${holder.team})`]),
          [nameOf("residency"), percent(gpu.residency)],
          [nameOf("smActive"), percent(gpu.smActive)],
          ["Temperature", celsius(gpu.temperature)],
          ["Model", shortModel(node.model)],
        ]}
      />
    </>
  );
}
