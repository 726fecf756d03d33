// In an exploration: holds back the socket messages that may write, which no interceptor of the browser's can see.

/** What clients call the messages by which they connect, listen and ask. */
const READING_MESSAGE = /^(?:phx_|connection_)?(?:ping|pong|heartbeat|hello|handshake|connect|init|auth\w*|identify|join|leave|(?:un)?sub\w*|start|stop|complete|listen|watch|ack|get\w*|list|query|fetch\w*|search\w*)$/i;
const DELETING_MESSAGE = /(?:^|[^a-z])(?:delete|destroy|remove|purge|erase|wipe)(?![a-z])|[a-z](?:Delete|Destroy|Remove|Purge)(?![a-z])|^(?:DELETE|DESTROY|REMOVE)|_(?:DELETE|REMOVE)/;
const MESSAGE_NAME_FIELDS = ["type", "action", "op", "event", "method", "command", "cmd", "msg"];

/** The words by which a message says what it is. Socket.IO puts a number before its JSON. @param {string} text */
function namesOfMessage(text) {
  try {
    const message = JSON.parse(text.replace(/^\d+(?:\/[^,]*,)?\d*(?=[[{])/, ""));
    const names = Array.isArray(message) ? [message[0], message[3]] : MESSAGE_NAME_FIELDS.map((field) => message[field]);
    return names.filter((name) => typeof name === "string" && /[a-z]/i.test(name));
  } catch {
    return [text.slice(0, 100).split(/\s/)[0]];
  }
}

/**
 * @param {string} url
 * @param {unknown} data
 * @param {NonNullable<typeof config.writes>} policy
 */
function objectionToMessage(url, data, policy) {
  const text = typeof data === "string" ? data : "";
  const names = namesOfMessage(text);
  const mutation = /\bmutation\b[^{]*\{\W*(?:n\s+)?(\w+)/.exec(text);
  const isTransport = typeof data === "string" && /^(?:\d{0,2}(?:probe)?|40.*|\{"protocol".*|\{"type":6\}.?)$/s.test(text);
  if (isTransport || (!mutation && names.length > 0 && names.every((name) => READING_MESSAGE.test(name)))) return undefined;
  if (!policy.local && !policy.remote && policy.hosts.length === 0) return "read_only";
  if (!policy.deletions && [...names, mutation?.[1] ?? ""].some((name) => DELETING_MESSAGE.test(name))) return "deletion";
  const host = new URL(url).hostname;
  const isLocal = /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(host);
  return policy.hosts.includes(host) || (isLocal ? policy.local : policy.remote) ? undefined : "remote_host";
}

/**
 * Says whether the message must not be sent, and if so tells retap.
 * @param {string} url
 * @param {unknown} data
 */
function holdsBackMessage(url, data) {
  const code = config.writes && objectionToMessage(url, data, config.writes);
  if (code) tell({ what: "heldBack", method: "SEND", url, code });
  return Boolean(code);
}

if (config.writes) {
  intercept(globalThis.WebSocket?.prototype, "send", (original, self, args) => {
    if (self.readyState === WebSocket.OPEN && holdsBackMessage(self.url, args[0])) return undefined;
    return native.apply(original, self, args);
  });
}
