// Follows the data requests that a load or an input starts, to tell which of them the server has not begun to answer.

/** A request from before any input counts once it is this old. A younger one may be a poll that was just sent. */
const MIN_LOAD_REQUEST_AGE_MS = 1500;

const followed = {
  /** The open requests that the latest input started, or else the load. @type {Set<{url: string, countsFrom: number}>} */
  requests: new Set(),
  hasHadInput: false,
};

onInput.push(() => {
  followed.requests = new Set();
  followed.hasHadInput = true;
});

/**
 * Notes a request, and returns the function to call when its answer begins. Returns nothing if it is not followed.
 * @param {unknown} address
 */
function followRequest(address) {
  const url = URL.parse(String(address), document.baseURI);
  noteRequestEffect(url);
  const { requests, hasHadInput } = followed;
  if (url?.hostname !== location.hostname || isUnprompted()) return undefined;
  const request = { url: url.href, countsFrom: hasHadInput ? 0 : native.now() + MIN_LOAD_REQUEST_AGE_MS };
  requests.add(request);
  return () => requests.delete(request);
}

intercept(globalThis, "fetch", (original, self, args) => {
  const answer = native.apply(original, self, args);
  const [resource] = args;
  const onAnswer = followRequest(resource instanceof Request ? resource.url : resource);
  // The page gets the derived promise, so that a rejection which it does not handle is still reported.
  return onAnswer ? answer.finally(onAnswer) : answer;
});

intercept(XMLHttpRequest.prototype, "send", (original, self, args) => {
  const onAnswer = followRequest(openedRequests.get(self)?.[1]);
  if (onAnswer) native.apply(native.listen, self, ["readystatechange", onAnswer]);
  return native.apply(original, self, args);
});

function unansweredRequests() {
  const counted = [...followed.requests].filter((request) => request.countsFrom <= native.now());
  return counted.map((request) => request.url).slice(0, MAX_FLAWS);
}
