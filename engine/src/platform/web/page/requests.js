// Follows the data requests that an input starts, to tell which of them the server has not begun to answer.

/** The URLs of the open requests that the latest input started. Null until this document has had an input. */
const sinceInput = { requests: /** @type {Set<{url: string}> | null} */ (null) };

onInput.push(() => {
  sinceInput.requests = new Set();
});

/**
 * Notes a request, and returns the function to call when its answer begins. Returns nothing if it is not followed.
 * @param {unknown} address
 */
function followRequest(address) {
  const url = URL.parse(String(address), document.baseURI);
  noteRequestEffect(url);
  const { requests } = sinceInput;
  if (!requests || url?.hostname !== location.hostname || isUnprompted()) return undefined;
  const request = { url: url.href };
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
  return Array.from(sinceInput.requests ?? [], (request) => request.url).slice(0, MAX_FLAWS);
}
