// Tracks unprompted work: the requests, responses and renders that follow from a timer that no input waits for.

/** A framework renders within this long after it was asked to. */
const RENDER_LAG_MS = 30;

const unprompted = {
  /** The current task was started by such a timer. */
  isInTask: false,
  untilMs: -Infinity,
  /** How many messages such a task has posted that have yet to be handled. */
  queuedMessages: 0,
};

function isUnprompted() {
  return background.active || unprompted.isInTask || unprompted.queuedMessages > 0 || native.now() < unprompted.untilMs;
}

const taskScheduler = Reflect.get(globalThis, "scheduler");
// A worker's own variable of that name exists before this runs.
const hasTaskScheduler = Object.prototype.toString.call(taskScheduler) === "[object Scheduler]";
const postTask = hasTaskScheduler ? taskScheduler.postTask.bind(taskScheduler) : null;

/** Lasts until the next task, so that promises and mutation observers are covered too. */
function enterUnpromptedTask() {
  if (unprompted.isInTask) return;
  unprompted.isInTask = true;
  const leave = () => (unprompted.isInTask = false);
  // With a lower priority, a response that is already waiting would come first and be taken for a part of this task.
  if (postTask) postTask(leave, { priority: "user-blocking" }).catch(leave);
  else native.setTimeout(leave, 0);
}

/**
 * A `then` callback that marks the rest of a promise chain as unprompted.
 * @template T
 * @param {T} value
 */
function passUnprompted(value) {
  enterUnpromptedTask();
  return value;
}

/**
 * Reports a write at once, since an autosave may be the last thing that a page does.
 * @param {unknown} method
 * @param {unknown} url
 */
function noteUnpromptedRequest(method, url) {
  const name = String(method ?? "GET").toUpperCase();
  if (name === "GET") return;
  const absolute = URL.parse(String(url), globalThis.document?.baseURI ?? location.href);
  // The query is left out, as it may hold a secret.
  if (absolute) sendReport({ what: "unpromptedWrite", method: name, url: absolute.origin + absolute.pathname });
}

/** Each message of an unprompted task is followed by one on this channel, however long a busy machine makes both wait. */
const trailingMessages = new MessageChannel();
const postTrailingMessage = trailingMessages.port1.postMessage.bind(trailingMessages.port1);
trailingMessages.port2.onmessage = () => {
  // An input has come in between.
  if (unprompted.queuedMessages === 0) return;
  unprompted.queuedMessages--;
  unprompted.untilMs = native.now() + RENDER_LAG_MS;
};

// React queues a render by posting to a port.
intercept(MessagePort.prototype, "postMessage", (original, self, args) => {
  const result = native.apply(original, self, args);
  // A long render posts from one slice to the next, and must not take on the cause of a timer that fires in between.
  const isNextSlice = globalThis.event?.type === "message";
  if (isNextSlice ? unprompted.queuedMessages > 0 : unprompted.isInTask) {
    unprompted.queuedMessages++;
    postTrailingMessage(0);
  }
  return result;
});

/** @type {WeakSet<Response>} */
const unpromptedResponses = new WeakSet();

intercept(globalThis, "fetch", (original, self, args) => {
  const answer = native.apply(original, self, args);
  if (!isUnprompted()) return answer;
  const [resource, options] = args;
  const isRequest = resource instanceof Request;
  const method = options?.method ?? (isRequest ? resource.method : "GET");
  const url = isRequest ? resource.url : resource;
  noteUnpromptedRequest(method, url);
  return answer.then((/** @type {Response} */ response) => {
    unpromptedResponses.add(response);
    return passUnprompted(response);
  });
});

for (const name of ["json", "text", "blob", "arrayBuffer"]) {
  intercept(Response.prototype, name, (original, self, args) => {
    const body = native.apply(original, self, args);
    return unpromptedResponses.has(self) ? body.then(passUnprompted) : body;
  });
}

/** @type {WeakMap<XMLHttpRequest, unknown[]>} */
const openedRequests = new WeakMap();

intercept(globalThis.XMLHttpRequest?.prototype, "open", (original, self, args) => {
  const result = native.apply(original, self, args);
  openedRequests.set(self, args);
  return result;
});

intercept(globalThis.XMLHttpRequest?.prototype, "send", (original, self, args) => {
  const opened = openedRequests.get(self);
  if (opened && isUnprompted()) {
    const [method, url] = opened;
    noteUnpromptedRequest(method, url);
    native.apply(native.listen, self, ["readystatechange", enterUnpromptedTask, { capture: true }]);
  }
  return native.apply(original, self, args);
});

function endUnpromptedWork() {
  unprompted.isInTask = false;
  unprompted.queuedMessages = 0;
  unprompted.untilMs = -Infinity;
}

onInput.push(endUnpromptedWork);
// A timer may fire between the events of one input.
for (const type of ["pointerdown", "pointerup", "click", "keydown"]) {
  listenOnWindow(type, (event) => event.isTrusted && endUnpromptedWork(), { capture: true, passive: true });
}
