// Repeats the waiting room's draw in the buyer's own browser. docs/entry.md has the formula.

const toBytes = (text) => new TextEncoder().encode(text);
const toHex = (buffer) => [...new Uint8Array(buffer)].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export async function checkDraw({ seed, seedHash, buyerId }) {
  const matchesHash = toHex(await crypto.subtle.digest("SHA-256", toBytes(seed))) === seedHash;
  if (!buyerId) return { matchesHash };
  const key = await crypto.subtle.importKey("raw", toBytes(seed), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const digest = toHex(await crypto.subtle.sign("HMAC", key, toBytes(buyerId)));
  return { matchesHash, number: parseInt(digest.slice(0, 13), 16) };
}
