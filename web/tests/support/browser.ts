// The system's Chromium. It can resolve no host but 127.0.0.1.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium, type Browser, type Page } from "playwright-core";
import type { startServer } from "./server.js";

export type Server = Awaited<ReturnType<typeof startServer>>;

export const CHROMIUM = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
if (!CHROMIUM && process.env.GPUTALLY_REQUIRE_LAB) throw new Error("the browser tests need Chromium");

export const WIDE = { width: 1440, height: 900 };
export const NARROW = { width: 360, height: 740 };
/** For what has to happen, on a busy machine too. */
export const PATIENCE = { timeout: 40_000 };

export const launch = () =>
  chromium.launch({
    executablePath: CHROMIUM,
    args: ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });

/**
 * A browser of its own, logged in by link as `user` at `base`. `faults` collects what no page may do: throw, breach
 * the content security policy, or ask for anything outside `base`.
 */
export async function logIn(browser: Browser, server: Server, user?: string, base = server.url) {
  const context = await browser.newContext({ viewport: WIDE, reducedMotion: "reduce", timezoneId: "Europe/Berlin" });
  context.setDefaultTimeout(PATIENCE.timeout);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on(
    "request",
    (asked) => /^(data|blob):/.test(asked.url()) || asked.url().startsWith(`${base}/`) || faults.push(asked.url()),
  );
  const link = new URL((await server.ask("login-links", { user })).url);
  await page.goto(new URL(link.pathname + link.search + link.hash, base).href);
  await page.getByRole("button", { name: "Log in", exact: true }).click();
  await page.getByRole("navigation", { name: "Pages" }).waitFor();
  return { page, faults };
}

/** Until nothing on the page is loading. */
export async function settled(page: Page) {
  await page.locator("main h1").waitFor();
  await page.locator('.skeleton, [aria-busy="true"]').first().waitFor({ state: "detached" });
}

/** As a link within the app does, which is quicker than loading it again. */
export async function visit(page: Page, path: string) {
  await page.evaluate(async (to) => {
    history.pushState(null, "", new URL(to, document.baseURI));
    dispatchEvent(new PopStateEvent("popstate"));
    await new Promise(requestAnimationFrame);
  }, path);
  await settled(page);
}

/** What axe finds serious or worse. */
export async function violations(page: Page, only?: string): Promise<string[]> {
  if (await page.evaluate("typeof axe === 'undefined'")) await page.evaluate(axe.source);
  const options = { resultTypes: ["violations"], ...(only && { runOnly: [only] }) };
  const found: axe.Result[] = await page.evaluate(`axe.run(${JSON.stringify(options)}).then((it) => it.violations)`);
  return found
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}

/** What sticks out of the window, is scrolled out of sight within its table, or is a choice too long for its box. */
export const overflows = (page: Page) =>
  page.evaluate(() => {
    const pen = document.createElement("canvas").getContext("2d")!;
    const isCut = (box: Element) => {
      if (!(box instanceof HTMLSelectElement)) return box.scrollWidth > box.clientWidth + 1;
      const { fontWeight, fontSize, fontFamily, paddingLeft, paddingRight } = getComputedStyle(box);
      pen.font = `${fontWeight} ${fontSize} ${fontFamily}`;
      const room = box.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight);
      return pen.measureText(box.selectedOptions[0]?.text ?? "").width > room + 2;
    };
    return [document.documentElement, ...document.querySelectorAll(".card, .table, dialog, select")]
      .filter((box) => box.checkVisibility() && isCut(box))
      .map((box) => `${box.className || box.tagName}: ${box.textContent?.slice(0, 60)}`);
  });
