// If the clock is set or replayed: converts the expiry of a cookie that a script sets from the page's time to real time.

/** A replay waits in real time for a cookie to expire only if it lives at most this long. */
const MAX_REAL_TIME_WAIT_MS = 10 * 60_000;

/** The browser judges `Expires` by the real clock, but prefers a `Max-Age`. @param {string} cookie */
function withMaxAge(cookie) {
  const maxAge = /;\s*max-age\s*=\s*(-?\d+)\s*(?:;|$)/i.exec(cookie);
  const expiresText = /;\s*expires\s*=([^;]*)/i.exec(cookie)?.[1] ?? "";
  const expires = RealDate.parse(expiresText);
  const seconds = maxAge ? Number(maxAge[1]) : Math.ceil((expires - pageClock.now()) / 1000);
  if (seconds * 1000 <= MAX_REAL_TIME_WAIT_MS) pageClock.onCountdown(seconds * 1000);
  if (maxAge || Number.isNaN(seconds)) return cookie;
  return `${cookie}; Max-Age=${seconds}`;
}

const cookieProperty = globalThis.Document && Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
if (cookieProperty) {
  intercept(cookieProperty, "set", (original, self, [cookie]) => {
    return native.apply(original, self, [withMaxAge(String(cookie))]);
  });
  Object.defineProperty(Document.prototype, "cookie", cookieProperty);
}

intercept(Reflect.get(globalThis, "CookieStore")?.prototype, "set", (original, self, args) => {
  const [options] = args;
  if (!options?.expires) return native.apply(original, self, args);
  const lifetimeMs = Number(options.expires) - pageClock.now();
  if (lifetimeMs <= MAX_REAL_TIME_WAIT_MS) pageClock.onCountdown(lifetimeMs);
  const expires = native.date() + lifetimeMs;
  return native.apply(original, self, [{ ...options, expires }]);
});
