// Decides what a campaign's page shows, as a pure function of its programme and the server's time. Slots that start
// together share a tab.
import { shownPhaseOf } from "../../../../static/seckill/entries.js";

const ACTIONS = { open: "buy", entering: "enter_raffle", scheduled: "remind" };

export function tabsOf({ slots }, now) {
  const tabs = new Map();
  for (const { sales, ...times } of slots) {
    const startsAt = Date.parse(times.starts_at);
    if (!tabs.has(startsAt)) tabs.set(startsAt, { startsAt, endsAt: 0, shares: [] });
    const tab = tabs.get(startsAt);
    tab.shares.push(...sales.map((share) => ({ ...share, ...times })));
    // An operator may have ended its sales early.
    if (sales.some(({ state }) => state !== "ended")) tab.endsAt = Math.max(tab.endsAt, Date.parse(times.ends_at));
  }
  return [...tabs.values()].map((tab) => ({ ...tab, stage: stageOf(tab, now) }));
}

function stageOf({ startsAt, endsAt }, now) {
  if (now >= endsAt) return "ended";
  return now < startsAt ? "scheduled" : "running";
}

/** A buyer is first shown the slot that began last, or else the next, or else the last. */
export function firstChoiceOf(tabs) {
  const inStage = (stage) => tabs.filter((tab) => tab.stage === stage);
  return inStage("running").pop() ?? inStage("scheduled")[0] ?? tabs[tabs.length - 1];
}

/** A card's state follows the clock between two polls, by the rules of the sale's own page. */
export function cardsOf({ sales }, tab, now) {
  const byId = new Map(sales.map((sale) => [sale.id, sale]));
  return tab.shares.map((share) => {
    const sale = { ...byId.get(share.id), ...share };
    const phase = shownPhaseOf({ sale, now });
    const state = phase === "scheduled" && !sale.remaining ? "sold_out" : phase;
    return { sale, state, action: ACTIONS[state] ?? "look" };
  });
}
