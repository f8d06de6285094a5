// Repeats a draw in the buyer's own browser. docs/entry.md has a waiting room's formula, and docs/raffles.md a raffle's.

const toBytes = (text) => new TextEncoder().encode(text);
const toHex = (buffer) => [...new Uint8Array(buffer)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const hashOf = async (bytes) => toHex(await crypto.subtle.digest("SHA-256", bytes));
const timeOfRound = (round) => 1000 * (1692803367 + 3 * (round - 1)); // drand's quicknet keeps this timetable.

export async function checkDraw({ seed, seedHash, buyerId }) {
  const matchesHash = (await hashOf(toBytes(seed))) === seedHash;
  if (!buyerId) return { matchesHash };
  const key = await crypto.subtle.importKey("raw", toBytes(seed), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const digest = toHex(await crypto.subtle.sign("HMAC", key, toBytes(buyerId)));
  return { matchesHash, number: parseInt(digest.slice(0, 13), 16) };
}

/** Fetches a raffle's whole list with `read(query)`, and draws it again. `own` is the buyer's entry, if they have one. */
export async function checkRaffle(read, { seedHash, own }) {
  const draw = await read("");
  const { seed, beacon, entries } = draw;
  for (let page = draw; page.next; entries.push(...page.entries)) page = await read(new URL(page.next).search);
  const list = entries.map(({ id, quantity, sku }) => `${id} ${quantity} ${sku}\n`).join("");
  const randomness = beacon ? await hashOf(Uint8Array.from(beacon.signature.match(/../g), (byte) => parseInt(byte, 16))) : "";
  const byVariant = new Map(entries.map(({ sku }) => [sku, []]));
  for (const entry of entries) byVariant.get(entry.sku)[entry.place - 1] = entry;
  let isRight = (await hashOf(toBytes(seed))) === seedHash && (await hashOf(toBytes(list))) === draw.list_hash;
  isRight &&= !beacon || timeOfRound(beacon.round) > Date.parse(draw.published_at);
  let placed = 0;
  for (const line of byVariant.values()) {
    let last = "";
    for (const entry of line) {
      const number = entry ? await hashOf(toBytes(`${seed}:${draw.list_hash}:${randomness}:${entry.id}`)) : "";
      [isRight, last, placed] = [isRight && number > last, number, placed + 1];
    }
  }
  const problem = isRight && placed === entries.length ? null : "draw_differs";
  return { problem, count: entries.length, place: entries.find(({ id }) => id === own?.id)?.place, listHash: draw.list_hash, beacon };
}
