// Finds the modules that the program has already loaded.
"use strict";

/**
 * The exports of each loaded module whose path matches.
 * @param {RegExp} pattern
 * @returns {any[]}
 */
function loadedModules(pattern) {
  const paths = Object.keys(require.cache).filter((path) => pattern.test(path));
  return paths.map((path) => require.cache[path]?.exports);
}

module.exports = { loadedModules };
