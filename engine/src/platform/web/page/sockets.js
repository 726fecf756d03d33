// In an exploration: holds back the socket messages that may write, which no interceptor of the browser's can see.

/** The usual names of messages that only connect, subscribe or read. */
const READING_MESSAGE = /^(?:phx_|connection_)?(?:ping|pong|heartbeat|hello|handshake|connect|init|auth\w*|identify|join|leave|(?:un)?sub\w*|start|stop|complete|listen|watch|ack|get\w*|list|query|fetch\w*|search\w*)$/i;
const DELETING_MESSAGE = /(?:^|[^a-z])(?:delete|destroy|remove|purge|erase|wipe)(?![a-z])|[a-z](?:Delete|Destroy|Remove|Purge)(?![a-z])|^(?:DELETE|DESTROY|REMOVE)|_(?:DELETE|REMOVE)/;
const MESSAGE_NAME_FIELDS = ["type", "action", "op", "event", "method", "command", "cmd", "msg"];
/** The handshakes and heartbeats of Socket.IO and SignalR. */
const TRANSPORT_MESSAGE = /^(?:\d{0,2}(?:probe)?|40.*|\{"protocol".*|\{"type":6\}.?)$/s;
/** Captures the first field of a GraphQL mutation. */
const GRAPHQL_MUTATION = /\bmutation\b[^{]*\{\W*(?:n\s+)?(\w+)/;
const LOCAL_HOST = /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

/** The words that name a message's kind. Socket.IO puts a number before its JSON. @param {string} text */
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
function holdBackReason(url, data, policy) {
  const text = typeof data === "string" ? data : "";
  const names = namesOfMessage(text);
  const mutation = GRAPHQL_MUTATION.exec(text);
  const isTransport = typeof data === "string" && TRANSPORT_MESSAGE.test(text);
  const onlyReads = !mutation && names.length > 0 && names.every((name) => READING_MESSAGE.test(name));
  if (isTransport || onlyReads) return undefined;

  const isReadOnly = !policy.local && !policy.remote && policy.hosts.length === 0;
  if (isReadOnly) return "read_only";
  const deletes = [...names, mutation?.[1] ?? ""].some((name) => DELETING_MESSAGE.test(name));
  if (deletes && !policy.deletions) return "deletion";

  const host = new URL(url).hostname;
  if (policy.hosts.includes(host)) return undefined;
  const isAllowed = LOCAL_HOST.test(host) ? policy.local : policy.remote;
  return isAllowed ? undefined : "remote_host";
}

/**
 * Says whether the message must not be sent, and if so reports it.
 * @param {string} url
 * @param {unknown} data
 */
function holdsBackMessage(url, data) {
  if (!config.writes) return false;
  const code = holdBackReason(url, data, config.writes);
  if (!code) return false;
  sendReport({ what: "heldBack", method: "SEND", url, code });
  return true;
}

if (config.writes) {
  intercept(globalThis.WebSocket?.prototype, "send", (original, self, args) => {
    if (self.readyState === WebSocket.OPEN && holdsBackMessage(self.url, args[0])) return undefined;
    return native.apply(original, self, args);
  });
}
