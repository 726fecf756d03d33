// Runs the tests that the benchmark exported into $SUITE_TESTS, on the browser in $RETAP_BROWSER.
import { defineConfig } from "@playwright/test";

const VIEWPORT = { width: 1280, height: 720 };
const OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
const records = process.env.SUITE_RECORDS === "1";

export default defineConfig({
  testDir: process.env.SUITE_TESTS,
  fullyParallel: true,
  reporter: "dot",
  timeout: 120_000,
  expect: { timeout: 15_000 },
  use: {
    viewport: VIEWPORT,
    launchOptions: { executablePath: process.env.RETAP_BROWSER, args: ["--disable-gpu", "--no-first-run", ...OFFLINE] },
    trace: records ? "on" : "off",
    video: { mode: records ? "on" : "off", size: VIEWPORT },
  },
});
