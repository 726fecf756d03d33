// Draws `crypto`'s randomness from a seed of its own, with ChaCha20, so that no draw reveals another.

const CHACHA_CONSTANTS = [0x61707865, 0x3320646e, 0x79622d32, 0x6b206574];
const CHACHA_QUARTERS = [
  [0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15],
  [0, 5, 10, 15], [1, 6, 11, 12], [2, 7, 8, 13], [3, 4, 9, 14],
];
const CHACHA_BLOCK_BYTES = 64;
const cryptoKey = (config.cryptoSeed.match(/.{8}/g) ?? []).map((word) => parseInt(word, 16));
/** How many blocks each of the realm's streams has given since the last input. */
const cryptoDraws = { epoch: config.epoch, blocks: [0, 0, 0] };

onInput.push((epoch) => {
  cryptoDraws.epoch = epoch;
  cryptoDraws.blocks = [0, 0, 0];
});

/**
 * @param {number} word
 * @param {number} bits
 */
function rotateLeft(word, bits) {
  return (word << bits) | (word >>> (32 - bits));
}

function nextCryptoBlock() {
  const stream = Object.values(randomStreams).indexOf(randomState);
  const counter = cryptoDraws.blocks[stream];
  cryptoDraws.blocks[stream]++;
  const nonce = [hashOf(realmName), cryptoDraws.epoch, stream];
  const input = Uint32Array.of(...CHACHA_CONSTANTS, ...cryptoKey, counter, ...nonce);
  const state = input.slice();
  for (let round = 0; round < 10; round++) {
    for (const [a, b, c, d] of CHACHA_QUARTERS) {
      for (const [first, second] of [[16, 12], [8, 7]]) {
        state[a] += state[b];
        state[d] = rotateLeft(state[d] ^ state[a], first);
        state[c] += state[d];
        state[b] = rotateLeft(state[b] ^ state[c], second);
      }
    }
  }
  return new Uint8Array(state.map((word, position) => word + input[position]).buffer);
}

/** @param {Uint8Array} bytes */
function fillRandomly(bytes) {
  if (!config.cryptoSeed) {
    for (let position = 0; position < bytes.length; position++) bytes[position] = nextRandom() >>> 24;
    return bytes;
  }
  for (let start = 0; start < bytes.length; start += CHACHA_BLOCK_BYTES) {
    const block = nextCryptoBlock();
    bytes.set(block.subarray(0, bytes.length - start), start);
  }
  return bytes;
}

intercept(Crypto.prototype, "getRandomValues", (original, self, args) => {
  // The original throws for invalid arguments.
  const array = native.apply(original, self, args);
  fillRandomly(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
  return array;
});

intercept(Crypto.prototype, "randomUUID", () => {
  const bytes = fillRandomly(new Uint8Array(16));
  // The version and variant bits of a random UUID.
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
});
