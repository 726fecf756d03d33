// What `retap capture` has every Node process load first. It waits for a browser or a test to start, and does no more.
//
// A fault in here must never reach the program, so each entry point goes on as if retap were not there.
"use strict";

const childProcess = require("node:child_process");

/** The flags with which Playwright starts the browsers that have no DevTools protocol. */
const OTHER_BROWSERS = new Map([
  ["-juggler-pipe", "Firefox"],
  ["--inspector-pipe", "WebKit"],
]);

/**
 * Whether a program is a Chromium whose pipe retap can share, or can add without any effect on its client.
 * @param {string[]} flags
 * @param {unknown} stdio
 */
function isSharable(flags, stdio) {
  const has = (/** @type {string} */ start) => flags.some((flag) => String(flag).startsWith(start));
  if (!Array.isArray(stdio)) return false;
  if (has("--remote-debugging-pipe")) return true;
  // A browser ends with its pipe, so one that is meant to outlive this process gets none. Nor does an Electron app.
  const isOwned = stdio.length >= 3 && stdio.slice(2).every((stream) => stream === "pipe");
  return isOwned && has("--remote-debugging-port") && has("--user-data-dir") && !has("--inspect");
}

/**
 * Returns the function that starts this program, if it is a browser that retap can record.
 * @param {any[]} args Those of `spawn`.
 */
function launcherFor([, flags, options]) {
  if (!Array.isArray(flags)) return undefined;
  const isPuppeteersFirefox = flags.includes("--profile") && flags.includes("--remote-debugging-port=0");
  const browserName = isPuppeteersFirefox ? "Firefox" : flags.map((flag) => OTHER_BROWSERS.get(flag)).find(Boolean);
  if (browserName) {
    require("./link.cjs").link().tell({ what: "unrecorded", reason: `it used ${browserName}, and retap records only Chromium` });
  }
  return isSharable(flags, options?.stdio) ? require("./launch.cjs").launch : undefined;
}

function watchSpawns() {
  childProcess.spawn = new Proxy(childProcess.spawn, {
    apply(original, self, args) {
      let launch;
      try {
        launch = launcherFor(args);
      } catch {
        // The browser then runs unrecorded.
      }
      return launch ? launch(original, args[0], args[1], args[2]) : Reflect.apply(original, self, args);
    },
  });
}

/** A worker of Playwright Test tells its parent when each test begins and ends. */
function watchTests() {
  if (!process.send) return;
  process.send = new Proxy(process.send, {
    apply(original, self, args) {
      const event = args[0]?.method === "__dispatch__" ? args[0].params : undefined;
      if (event?.method === "testBegin" || event?.method === "testEnd") {
        try {
          require("./tests.cjs").reportTest(event.method, event.params);
        } catch {
          // The test's browser is then recorded under the name of the process.
        }
      }
      return Reflect.apply(original, self, args);
    },
  });
}

if (process.env.RETAP_CAPTURE_SOCKET) {
  watchSpawns();
  watchTests();
}
