// If the clock is set or replayed: has everything that tells the date read `pageClock`.

const RealDate = Date;

/** An offline replay replaces these. */
const pageClock = {
  now: () => native.date() + config.clockShiftMs,
  /** Told of each countdown that the browser runs for the page by the real clock. */
  onCountdown: /** @type {(ms: number) => void} */ (() => {}),
};

intercept(Date, "now", () => pageClock.now());
intercept(Intl.DateTimeFormat.prototype, "formatToParts", (original, self, args) => {
  return native.apply(original, self, [args[0] ?? pageClock.now()]);
});
const formatGetter = /** @type {Function} */ (Object.getOwnPropertyDescriptor(Intl.DateTimeFormat.prototype, "format")?.get);
Object.defineProperty(Intl.DateTimeFormat.prototype, "format", {
  get() {
    const format = native.apply(formatGetter, this, []);
    return (/** @type {unknown} */ date) => format(date ?? pageClock.now());
  },
});
const PageDate = new Proxy(RealDate, {
  apply: () => new RealDate(pageClock.now()).toString(),
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [pageClock.now()], newTarget),
});
RealDate.prototype.constructor = PageDate;
globalThis.Date = PageDate;

/** @type {any} */
const temporal = Reflect.get(globalThis, "Temporal");
const instantNow = () => temporal.Instant.fromEpochMilliseconds(pageClock.now());
const zonedNow = (/** @type {unknown} */ zone) => instantNow().toZonedDateTimeISO(zone ?? temporal.Now.timeZoneId());
intercept(temporal?.Now, "instant", instantNow);
intercept(temporal?.Now, "zonedDateTimeISO", (_original, _self, [zone]) => zonedNow(zone));
intercept(temporal?.Now, "plainDateTimeISO", (_original, _self, [zone]) => zonedNow(zone).toPlainDateTime());
intercept(temporal?.Now, "plainDateISO", (_original, _self, [zone]) => zonedNow(zone).toPlainDate());
intercept(temporal?.Now, "plainTimeISO", (_original, _self, [zone]) => zonedNow(zone).toPlainTime());
