// Gives the browser's storage, or else one in memory. A browser that blocks storage throws when it is so much as named.

/** `name` is "localStorage" or "sessionStorage". What is in memory lasts only as long as the page, or the Node process. */
export function storageNamed(name) {
  try {
    if (globalThis.window?.[name]) return window[name];
  } catch {
    // It is blocked.
  }
  const items = new Map();
  return {
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, text) => items.set(key, String(text)),
    removeItem: (key) => items.delete(key),
  };
}
