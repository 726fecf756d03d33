// Runs one Playwright script on the browser in $RETAP_BROWSER: node SCRIPT.mjs URL [--record DIR]
import fs from "node:fs";
import path from "node:path";
import { parseArgs } from "node:util";

const VIEWPORT = { width: 1280, height: 720 };
const OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

/**
 * Playwright records video only with an ffmpeg in its own download folder, so this makes a folder
 * that links to the system's. It must run before Playwright is imported.
 * @param {string} folder
 */
function useSystemFfmpeg(folder) {
  const manifest = new URL("browsers.json", import.meta.resolve("playwright-core/package.json"));
  /** @type {{name: string, revision: string}[]} */
  const downloads = JSON.parse(fs.readFileSync(manifest, "utf8")).browsers;
  const revision = downloads.find(({ name }) => name === "ffmpeg")?.revision;
  const ffmpeg = process.env.PATH?.split(path.delimiter).map((entry) => path.join(entry, "ffmpeg")).find(fs.existsSync);
  if (!ffmpeg) throw new Error("ffmpeg is not on PATH");
  const link = path.resolve(folder, `ffmpeg-${revision}`, process.platform === "darwin" ? "ffmpeg-mac" : "ffmpeg-linux");
  fs.mkdirSync(path.dirname(link), { recursive: true });
  fs.symlinkSync(ffmpeg, link);
  process.env.PLAYWRIGHT_BROWSERS_PATH = path.resolve(folder);
}

/** @param {(page: import("playwright-core").Page) => Promise<void>} steps */
export async function flow(steps) {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { record: { type: "string" } } });
  const [{ record }, [baseURL], executablePath] = [values, positionals, process.env.RETAP_BROWSER];
  if (!baseURL || !executablePath) throw new Error("usage: RETAP_BROWSER=PATH node SCRIPT.mjs URL [--record DIR]");
  if (record) useSystemFfmpeg(path.join(record, "tools"));
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--no-first-run", ...OFFLINE] });
  const recordVideo = record ? { dir: record, size: VIEWPORT } : undefined;
  const context = await browser.newContext({ baseURL, viewport: VIEWPORT, recordVideo });
  context.setDefaultTimeout(15_000);
  if (record) await context.tracing.start({ screenshots: true, snapshots: true });
  try {
    await steps(await context.newPage());
  } finally {
    if (record) await context.tracing.stop({ path: path.join(record, "trace.zip") });
    await context.close();
    await browser.close();
  }
}
