// Splits a stream into the messages that a zero byte ends, as on a browser's debugging pipe.
"use strict";

const END = Buffer.from([0]);

/**
 * Returns the function that takes each chunk of the stream.
 * @param {(message: Buffer) => void} onMessage
 * @returns {(chunk: Buffer) => void}
 */
function splitMessages(onMessage) {
  /** @type {Buffer[]} */
  let parts = [];
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(0); end >= 0; end = chunk.indexOf(0, start)) {
      const last = chunk.subarray(start, end);
      const message = parts.length === 0 ? last : Buffer.concat([...parts, last]);
      parts = [];
      start = end + 1;
      onMessage(message);
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  };
}

/**
 * Does the work, and sends all that it writes to the stream with one system call.
 * @param {import("node:stream").Writable} stream
 * @param {() => void} work
 */
function inOneWrite(stream, work) {
  stream.cork();
  try {
    work();
  } finally {
    stream.uncork();
  }
}

/** The start of a message, which has its id or its method. @param {Buffer} message */
function headOf(message) {
  return message.toString("latin1", 0, 96);
}

/**
 * The session that a message belongs to, which is its last field.
 * @param {Buffer} message
 * @returns {{id: string, start: number} | undefined}
 */
function sessionOf(message) {
  const tail = message.toString("latin1", Math.max(message.length - 64, 0));
  const found = /,"sessionId":"(\w+)"\}$/.exec(tail);
  return found ? { id: found[1], start: message.length - found[0].length } : undefined;
}

module.exports = { END, inOneWrite, splitMessages, headOf, sessionOf };
