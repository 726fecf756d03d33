// Tells retap when a test of Playwright Test begins, and how it ends.
"use strict";

const { link } = require("./link.cjs");
const { loadedModules } = require("./modules.cjs");

/** @type {{currentTestInfo: () => any} | undefined} */
let globals;

function currentTest() {
  globals ??= loadedModules(/lib\/(common\/)?globals\.js$/).find((module) => module?.currentTestInfo);
  return globals?.currentTestInfo();
}

/**
 * @param {"testBegin" | "testEnd"} event
 * @param {any} payload
 */
function reportTest(event, payload) {
  if (event === "testEnd") {
    // A test that is marked to fail has passed if it fails.
    const isAsExpected = payload.status === payload.expectedStatus && payload.status !== "skipped";
    const failure = payload.status === "passed" ? "failed" : payload.status;
    const [error] = payload.errors ?? [];
    link().tell({ what: "testEnded", outcome: isAsExpected ? "passed" : failure, error: error?.message ?? error?.value });
    return;
  }
  const info = currentTest();
  if (!info) return;
  const test = {
    title: info.titlePath.join(" › "),
    file: info.file,
    line: info.line,
    project: info.project.name || undefined,
    retry: info.retry,
  };
  link().tell({ what: "testBegan", test });
}

module.exports = { reportTest };
