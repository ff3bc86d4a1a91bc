// The map of a fleet that has too many nodes to name.
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import {
  CHROMIUM,
  launch,
  logIn,
  NARROW,
  overflows,
  PATIENCE,
  violations,
  visit,
  WIDE,
  type Server,
} from "./support/browser";
import { writeRequest, type Scene, type Tenant } from "./support/cluster";
import { startServer } from "./support/server.js";

const gpusOf = (node: number): (Tenant | null)[] => [
  { pod: `vision/train-${node}`, habit: "busy" },
  node === 0 ? { pod: "speech/nap", habit: "idle" } : null,
];
const scene: Scene = () => ({
  nodes: Object.fromEntries(Array.from({ length: 250 }, (_, node) => [`n${node}`, gpusOf(node)])),
  waiting: [],
});
// In the first node's two squares, clear of their marks.
const [FIRST, SECOND] = [
  { x: 4, y: 3 },
  { x: 4, y: 16 },
];

let server: Server;
let browser: Browser;
let page: Page;
let faults: string[];

const canvas = () => page.locator(".mosaic canvas").first();
const colorAt = (place: typeof FIRST) =>
  canvas().evaluate((it: HTMLCanvasElement, { x, y }) => {
    const channels = [...it.getContext("2d")!.getImageData(x, y, 1, 1).data];
    return `#${channels.map((each) => each.toString(16).padStart(2, "0")).join("")}`;
  }, place);

describe.skipIf(!CHROMIUM)("the map of 250 nodes", () => {
  beforeAll(async () => {
    [server, browser] = await Promise.all([startServer(), launch()]);
    const now = Math.floor(Date.now() / 1000);
    await server.ask(
      "write",
      writeRequest(
        scene,
        now,
        [-4, -2, 0, 2].map((minute) => now + 60 * minute),
      ),
    );
    ({ page, faults } = await logIn(browser, server));
  });
  afterEach(() => expect(faults.splice(0)).toEqual([]));
  afterAll(() => Promise.all([browser?.close(), server?.stop()]));

  test("has each GPU in its state's colour, and fades what a filter leaves out", async () => {
    await visit(page, "fleet");
    expect([await colorAt(FIRST), await colorAt(SECOND)]).toEqual(["#009e73ff", "#e69f00ff"]);
    expect(await violations(page)).toEqual([]);
    await page.getByLabel("Filter by team").selectOption("vision");
    await expect.poll(() => colorAt(SECOND), PATIENCE).toMatch(/29$/);
    await page.setViewportSize(NARROW);
    await expect.poll(() => overflows(page), PATIENCE).toEqual([]);
    await page.setViewportSize(WIDE);
  });

  test("tells of the GPU under the pointer, and leads to its node", async () => {
    await visit(page, "fleet");
    await canvas().hover({ position: SECOND });
    await expect.poll(() => page.getByRole("tooltip").innerText(), PATIENCE).toMatch(/GPU 1 on n0[^]*speech\/nap/);
    await canvas().click({ position: SECOND });
    await expect.poll(() => page.title(), PATIENCE).toBe("n0 · gputally");
  });

  test("names its nodes once a filter leaves few", async () => {
    await visit(page, "fleet");
    await page.getByRole("button", { name: "Idle 1" }).click();
    await page.getByRole("link", { name: "n0", exact: true }).waitFor();
    expect(await page.locator(".mosaic").count()).toBe(0);
  });
});
