// Repeats a draw in the buyer's own browser. docs/entry.md has a waiting room's formula, and docs/raffles.md a raffle's.

const toBytes = (text) => new TextEncoder().encode(text);
const toHex = (buffer) => [...new Uint8Array(buffer)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const hashOf = async (bytes) => toHex(await crypto.subtle.digest("SHA-256", bytes));

// drand's quicknet has this hash, and keeps this timetable.
const QUICKNET = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971";
const [GENESIS_S, PERIOD_S] = [1692803367, 3];
const [BEACON_DELAY_S, LEAST_NOTICE_S] = [15, 3];
const timeOfRound = (round) => GENESIS_S + PERIOD_S * (round - 1);
const roundAfter = (seconds) => Math.ceil((seconds + BEACON_DELAY_S - GENESIS_S) / PERIOD_S) + 1;

const DIGEST = /^[0-9a-f]{64}$/;
const SIGNATURE = /^[0-9a-f]{96}$/;
const ENTRY_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const SKU = /^[^\n\ud800-\udfff]*$/u; // All halves of surrogate pairs have the same bytes, and so the same hash.
const TIME = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
const fits = (form, value) => typeof value === "string" && form.test(value);
const isPositive = (value) => Number.isSafeInteger(value) && value >= 1;

export async function checkDraw({ seed, seedHash, buyerId }) {
  const matchesHash = (await hashOf(toBytes(seed))) === seedHash;
  if (!buyerId) return { matchesHash };
  const key = await crypto.subtle.importKey("raw", toBytes(seed), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const digest = toHex(await crypto.subtle.sign("HMAC", key, toBytes(buyerId)));
  return { matchesHash, number: parseInt(digest.slice(0, 13), 16) };
}

/**
 * Fetches a raffle's whole list with `read(query)`, and draws it again. `own` is the buyer's entry, if they have one.
 * `seedHash`, `drawAt` and `hasBeacon` are what the sale has promised. The checks are those of raffles/checking.py,
 * except for the beacon's BLS signature, which the page asks the buyer to compare with drand's.
 */
export async function checkRaffle(read, { seedHash, drawAt, hasBeacon, own }) {
  const draw = await read("");
  const entries = await wholeList(read, draw);
  const listed = entries.find(({ id }) => id === own?.id);
  const isLeftOut = own && !listed && Date.parse(own.created_at) < Date.parse(draw.draw_at);
  const isMoved = drawAt && secondsOf(drawAt) !== secondsOf(draw.draw_at);
  const isAsPromised = draw.seed_hash === seedHash && !isLeftOut && !isMoved && (draw.beacon || !hasBeacon);
  const isRight =
    isAsPromised && hasItsForm(draw, entries) && (await hasItsHashes(draw, entries)) && (await hasItsRound(draw)) && (await hasItsPlaces(draw, entries));
  const { place, sku, won } = listed ?? {};
  return { problem: isRight ? null : "draw_differs", count: entries.length, place, sku, won, listHash: draw.list_hash, beacon: draw.beacon };
}

/** Stops at an empty page, or once the list is longer than its count, so that no list is read for ever. */
async function wholeList(read, draw) {
  const entries = [...draw.entries];
  for (let page = draw; page.next && page.entries.length && entries.length <= draw.count; entries.push(...page.entries)) {
    page = await read(new URL(page.next).search);
  }
  return entries;
}

/** Only with these forms does a list's hash have one reading. */
function hasItsForm(draw, entries) {
  const isEntry = ({ id, sku, quantity, place, won }) =>
    fits(ENTRY_ID, id) && fits(SKU, sku) && isPositive(quantity) && isPositive(place) && typeof won === "boolean";
  if (draw.state !== "drawn" || !fits(DIGEST, draw.seed) || !fits(TIME, draw.draw_at) || !fits(TIME, draw.published_at)) return false;
  return entries.every(isEntry) && entries.length === draw.count && new Set(entries.map(({ id }) => id)).size === draw.count;
}

async function hasItsHashes(draw, entries) {
  const list = entries.map(({ id, quantity, sku }) => `${id} ${quantity} ${sku}\n`).join("");
  return (await hashOf(toBytes(draw.seed))) === draw.seed_hash && (await hashOf(toBytes(list))) === draw.list_hash;
}

async function hasItsRound({ beacon, draw_at, published_at }) {
  if (beacon === null) return true;
  const planned = roundAfter(secondsOf(draw_at));
  const isLate = timeOfRound(planned) < secondsOf(published_at) + LEAST_NOTICE_S;
  const due = isLate ? roundAfter(secondsOf(published_at)) : planned;
  if (beacon.chain !== QUICKNET || beacon.planned_round !== planned || beacon.round !== due || !fits(SIGNATURE, beacon.signature)) return false;
  return (await hashOf(Uint8Array.from(beacon.signature.match(/../g), (byte) => parseInt(byte, 16)))) === beacon.randomness;
}

async function hasItsPlaces({ seed, list_hash, beacon }, entries) {
  const lines = new Map(entries.map(({ sku }) => [sku, []]));
  for (const entry of entries) lines.get(entry.sku).push(entry);
  for (const line of lines.values()) {
    let last = "";
    for (const [index, { id, place }] of line.sort((one, other) => one.place - other.place).entries()) {
      const number = await hashOf(toBytes(`${seed}:${list_hash}:${beacon?.randomness ?? ""}:${id}`));
      if (place !== index + 1 || number <= last) return false;
      last = number;
    }
  }
  return true;
}

/** Rounds a time up to whole seconds. A microsecond can change the round, and a Date would drop it. */
function secondsOf(time) {
  const [, whole, fraction = 0, zone] = TIME.exec(time) ?? [];
  return Date.parse(whole + zone) / 1000 + Math.ceil(Number(fraction));
}
