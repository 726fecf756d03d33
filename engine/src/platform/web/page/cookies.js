// In an offline replay: a cookie that a script dates by the recording's clock lives as long as it did then.

/** A cookie that lives longer outlasts any `wait`. */
const MAX_COUNTED_COOKIE_MS = 10 * 60_000;

/** The browser judges `Expires` by the real clock, but prefers a `Max-Age`. @param {string} cookie */
function withLifetime(cookie) {
  const maxAge = /;\s*max-age\s*=\s*(-?\d+)\s*(?:;|$)/i.exec(cookie);
  const expiresText = /;\s*expires\s*=([^;]*)/i.exec(cookie)?.[1] ?? "";
  const expires = RealDate.parse(expiresText);
  const seconds = maxAge ? Number(maxAge[1]) : Math.ceil((expires - replayedNow()) / 1000);
  if (seconds * 1000 <= MAX_COUNTED_COOKIE_MS) noteCountdown(seconds * 1000);
  if (maxAge || Number.isNaN(seconds)) return cookie;
  return `${cookie}; Max-Age=${seconds}`;
}

const cookieProperty = globalThis.Document && Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
if (cookieProperty) {
  intercept(cookieProperty, "set", (original, self, [cookie]) => {
    return native.apply(original, self, [withLifetime(String(cookie))]);
  });
  Object.defineProperty(Document.prototype, "cookie", cookieProperty);
}

intercept(Reflect.get(globalThis, "CookieStore")?.prototype, "set", (original, self, args) => {
  const [options] = args;
  if (!options?.expires) return native.apply(original, self, args);
  const expires = Number(options.expires) - clock.clockOffsetMs;
  return native.apply(original, self, [{ ...options, expires }]);
});
