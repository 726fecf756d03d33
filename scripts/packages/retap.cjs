#!/usr/bin/env node
// The `retap` command of the npm package. It runs this platform's binary with the same streams, and ends as that did.
"use strict";

const { spawn } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { constants } = require("node:os");

const EXIT_ENVIRONMENT = 3;
const SIGNAL_EXIT_BASE = 128;
/** @type {NodeJS.Signals[]} */
const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

const commandLine = process.argv.slice(2);

/**
 * Reports a failure in the form that retap gives its own.
 * @param {string} message
 * @param {string} hint
 */
function fail(message, hint) {
  const separator = commandLine.indexOf("--");
  const ownArguments = separator < 0 ? commandLine : commandLine.slice(0, separator);
  if (ownArguments.includes("--json")) {
    const failure = { code: "ENVIRONMENT_MISSING_TOOL", message, hint };
    console.log(JSON.stringify({ status: "error", exitCode: EXIT_ENVIRONMENT, failure }));
  } else {
    console.error(`error: ${message}\nhint: ${hint}`);
  }
  process.exitCode = EXIT_ENVIRONMENT;
}

/** @param {string} binary */
function run(binary) {
  // The listeners come first, or a signal could end this process and leave the binary running. One that went to the
  // whole process group reaches the binary twice, which retap counts as once.
  for (const signal of FORWARDED_SIGNALS) {
    process.on(signal, () => child.kill(signal));
  }
  const child = spawn(binary, commandLine, { stdio: "inherit" });
  child.on("error", (error) => {
    fail(`cannot run retap's binary: ${error.message}`, "it needs Linux with glibc 2.28, or macOS 11; Alpine has no glibc");
  });
  child.on("exit", (code, signal) => {
    if (signal === null) {
      process.exit(code);
    }
    process.removeAllListeners(signal);
    // The exit code is for a signal that Node survives, such as SIGPIPE.
    process.exitCode = SIGNAL_EXIT_BASE + constants.signals[signal];
    process.kill(process.pid, signal);
  });
}

function main() {
  const { optionalDependencies } = JSON.parse(readFileSync(`${__dirname}/package.json`, "utf8"));
  const name = `@retap/${process.platform}-${process.arch}`;
  if (!(name in optionalDependencies)) {
    fail(`retap has no binary for ${process.platform} on ${process.arch}`, "use Linux or macOS, on x64 or arm64");
    return;
  }
  let binary;
  try {
    binary = require.resolve(`${name}/bin/retap`);
  } catch {
    fail(
      `${name}, the package with retap's binary, is not installed`,
      "install retap again on this machine, without --omit=optional; on Linux it needs glibc, which Alpine lacks",
    );
    return;
  }
  run(binary);
}

main();
