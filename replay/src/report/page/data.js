// Loads the files in data/ on demand. Each is a script that calls `receive`, since a file:// page cannot fetch.
const reportData = (() => {
  /** How many values stay in memory, so that paging through a long run does not fill it. */
  const MAX_CACHED = 100;
  /** @type {Map<string, Promise<unknown>>} */
  const cache = new Map();
  /** @type {Map<string, unknown>} */
  const received = new Map();

  /** @param {string} name @returns {Promise<unknown>} */
  function request(name) {
    return new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.src = `data/${name}.js`;
      script.onload = script.onerror = () => {
        script.remove();
        if (received.has(name)) {
          resolve(received.get(name));
          received.delete(name);
        } else {
          cache.delete(name);
          reject(new Error(`Cannot load data/${name}.js. Keep report.html in the folder that retap wrote.`));
        }
      };
      document.head.append(script);
    });
  }

  return {
    /** @param {string} name */
    load(name) {
      const value = cache.get(name) ?? request(name);
      cache.delete(name);
      cache.set(name, value);
      const [oldest] = cache.keys();
      if (cache.size > MAX_CACHED) cache.delete(oldest);
      return value;
    },

    /** @param {string} name @param {unknown} value */
    receive(name, value) {
      received.set(name, value);
    },

    /** Returns an element that says why something could not be loaded. @param {unknown} error */
    notice(error) {
      const notice = document.createElement("p");
      notice.className = "warning";
      notice.textContent = error instanceof Error ? error.message : String(error);
      return notice;
    },
  };
})();
