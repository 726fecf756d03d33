// Starts a client's browser so that retap shares its debugging pipe.
"use strict";

const { Readable, Writable } = require("node:stream");
const { Conversation } = require("./conversation.cjs");
const { END, splitMessages } = require("./frames.cjs");
const { link } = require("./link.cjs");
const { loadedModules } = require("./modules.cjs");
const { watchCalls } = require("./playwright.cjs");
const { Relay } = require("./relay.cjs");

const PIPE_FLAG = "--remote-debugging-pipe";

/** @typedef {import("node:child_process").ChildProcess} ChildProcess */

/**
 * @param {typeof import("node:child_process").spawn} spawn
 * @param {string} program
 * @param {string[]} flags
 * @param {import("node:child_process").SpawnOptions} options
 */
function launch(spawn, program, flags, options) {
  const stdio = /** @type {any[]} */ (options.stdio);
  const usesPipe = flags.some((flag) => flag.startsWith(PIPE_FLAG));
  // A client that uses a port leaves the pipe free for retap.
  const child = usesPipe
    ? spawn(program, flags, options)
    : spawn(program, [...flags, PIPE_FLAG], { ...options, stdio: [stdio[0], stdio[1], stdio[2], "pipe", "pipe"] });
  try {
    if (child.pid && child.stdio[3] && child.stdio[4]) share(child, usesPipe);
  } catch (error) {
    link().tell({ what: "unrecorded", reason: `retap could not reach its browser: ${error}` });
  }
  return child;
}

/**
 * @param {ChildProcess} child
 * @param {boolean} clientUsesPipe
 */
function share(child, clientUsesPipe) {
  watchCalls();
  const commands = /** @type {import("node:net").Socket} */ (child.stdio[3]);
  const replies = /** @type {import("node:net").Socket} */ (child.stdio[4]);
  // The client learns from the end of its own stream that the browser has gone.
  commands.on("error", () => {});
  replies.on("error", () => {});
  const write = (/** @type {Buffer | string} */ message) => {
    if (commands.writable) commands.write(Buffer.concat([Buffer.from(message), END]));
  };
  const relay = new Relay(write);
  replies.on("close", () => relay.browserHasGone());
  if (!clientUsesPipe) {
    replies.on("data", splitMessages((message) => relay.takes(message)));
    commands.unref();
    replies.unref();
    watchSocketOf(child, relay);
    return;
  }
  const conversation = new Conversation(relay, write);
  const toClient = new Readable({ read() {} });
  const fromBrowser = splitMessages((message) => {
    if (!relay.takes(message) && !conversation.takes(message)) toClient.push(Buffer.concat([message, END]));
  });
  replies.on("data", (chunk) => link().batch(() => fromBrowser(chunk)));
  replies.on("close", () => toClient.push(null));
  const split = splitMessages((message) => conversation.fromClient(message));
  const fromClient = new Writable({
    write(chunk, _encoding, done) {
      split(chunk);
      done();
    },
    final(done) {
      commands.end();
      done();
    },
  });
  Object.assign(child.stdio, { 3: fromClient, 4: toClient });
}

/** The relay of each browser that has announced a debugging URL, by that URL's path. @type {Map<string, Relay>} */
const relays = new Map();
/** @type {WeakMap<object, Conversation>} */
const conversations = new WeakMap();
/** @type {WeakSet<object>} */
const watchedClasses = new WeakSet();

/**
 * Follows the WebSocket that the client opens to the browser's port, as Puppeteer does.
 * @param {ChildProcess} child
 * @param {Relay} relay
 */
function watchSocketOf(child, relay) {
  const stderr = child.stderr;
  if (!stderr) return;
  // A listener would start the stream before the client reads it.
  stderr.push = new Proxy(stderr.push, {
    apply(push, self, args) {
      const path = /\/devtools\/browser\/[\w-]+/.exec(String(args[0]))?.[0];
      if (path) {
        relays.set(path, relay);
        watchWebSockets();
      }
      return Reflect.apply(push, self, args);
    },
  });
}

function watchWebSockets() {
  const bundled = loadedModules(/lib\/utilsBundle\.js$/).map((bundle) => bundle?.ws);
  for (const WebSocket of [...loadedModules(/\/ws\/lib\/websocket\.js$/), ...bundled]) {
    if (!WebSocket?.prototype?.send || watchedClasses.has(WebSocket)) continue;
    watchedClasses.add(WebSocket);
    WebSocket.prototype.send = new Proxy(WebSocket.prototype.send, {
      apply(send, socket, args) {
        const conversation = conversationOn(socket, send);
        return conversation ? conversation.fromClient(Buffer.from(args[0])) : Reflect.apply(send, socket, args);
      },
    });
  }
}

/**
 * Returns `undefined` for a socket to anything but a browser of this process.
 * @param {any} socket
 * @param {Function} send
 */
function conversationOn(socket, send) {
  const known = conversations.get(socket);
  if (known) return known;
  const path = /\/devtools\/browser\/.*/.exec(socket.url ?? "")?.[0] ?? "";
  const relay = relays.get(path);
  if (!relay) return undefined;
  relays.delete(path);
  const conversation = new Conversation(relay, (message) => send.call(socket, message.toString()));
  conversations.set(socket, conversation);
  socket.emit = new Proxy(socket.emit, {
    apply(emit, self, args) {
      if (args[0] === "message" && conversation.takes(Buffer.from(args[1]))) return true;
      return Reflect.apply(emit, self, args);
    },
  });
  return conversation;
}

module.exports = { launch };
