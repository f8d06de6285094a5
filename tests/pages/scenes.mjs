// Scripts the histories that a random walk seldom reaches. walk.mjs judges them by the same rules, and each must show
// the words that it names. A scene's `play` gets the world, two tabs, and a function that lets seconds pass.

const SIZES = { limit: 1, skus: ["S", "L"], hasList: false };

function order(device, sku) {
  device.choose({ sku, quantity: 1 });
  device.press();
}

function waitForOneAndBuyAnother(world, [device], pass) {
  world.left.set("S", 0);
  pass(4);
  device.choose({ sku: "S", quantity: 1 });
  device.dispatch({ type: "entered" });
  pass(4);
  order(device, "L");
  pass(8);
  world.moveEnd(world.now);
  pass(8);
}

export const SCENES = [
  {
    terms: { ...SIZES, entry: "queue" },
    shows: ["refused_by_campaign"],
    play(world, [device], pass) {
      world.campaignRoom = 0;
      pass(4);
      order(device, "S");
      pass(4);
    },
  },
  {
    terms: { ...SIZES, entry: "open", skus: [""], gapMs: 0 },
    shows: ["slot_sold_out", "refused_by_campaign", "won"],
    play(world, [device], pass) {
      world.left.set("", 0);
      pass(94.5); // The second slot began 1.5 s ago, and the page must have its units before the next poll.
      world.campaignRoom = 0;
      device.press();
      pass(3);
      world.campaignRoom = 1;
      device.press();
      pass(6);
    },
  },
  {
    terms: { ...SIZES, entry: "ticket", skus: [""], gapMs: 40_000 },
    shows: ["between_slots", "refused_sold_out", "sold_out_between_slots"],
    play(world, devices, pass) {
      pass(8 * 140);
      world.left.set("", 0);
      pass(140);
    },
  },
  {
    terms: { ...SIZES, entry: "captcha" },
    shows: ["audio_wrong", "variant_gone"],
    play(world, [device], pass) {
      order(device, "S");
      pass(3);
      device.dispatch({ type: "skippedCaptcha", kind: "audio" });
      pass(3);
      device.dispatch({ type: "solved", answer: "no" });
      pass(4);
      world.left.set("S", 0);
      pass(6);
    },
  },
  {
    terms: { ...SIZES, entry: "queue" },
    shows: ["has_place", "refused_changed_elsewhere", "refused_price_changed"],
    play(world, [device, other], pass) {
      const changes = [device, other].map((each) => () => each.choose({ sku: "L", quantity: 1 }));
      for (const change of [...changes, () => (world.prices.S = "3.00")]) {
        world.rooms.clear();
        order(device, "S");
        pass(3);
        change();
        pass(40);
      }
    },
  },
  {
    terms: { ...SIZES, entry: "queue" },
    shows: ["refused_changed_elsewhere", "won"],
    play(world, [device, other], pass) {
      device.otherTab = other.otherTab = null;
      order(device, "S");
      pass(3);
      order(other, "L");
      pass(40);
    },
  },
  { terms: { ...SIZES, entry: "queue", hasList: true }, shows: ["entry_waiting", "is_in_room"], play: waitForOneAndBuyAnother },
  { terms: { ...SIZES, entry: "open", hasList: true }, shows: ["entry_at_limit", "won"], play: waitForOneAndBuyAnother },
  { terms: { ...SIZES, entry: "open", hasList: true, limit: 3 }, shows: ["entry_waiting", "won"], play: waitForOneAndBuyAnother },
  {
    terms: { ...SIZES, entry: "raffle" },
    shows: ["entry_postponed", "raffle_called_off"],
    play(world, [device], pass) {
      order(device, "S");
      pass(3);
      world.isPaused = true;
      pass(110);
      world.moveEnd(world.now);
      pass(8);
    },
  },
  {
    terms: { ...SIZES, entry: "raffle" },
    shows: ["entry_waiting_after_draw", "drawn_in_variant", "drawn_and_waiting", "entry_may_change", "drawn_and_lost", "won"],
    play(world, [device], pass) {
      world.left.set("S", 0);
      order(device, "S");
      pass(145);
      device.checkDraw();
      pass(1);
      order(device, "L");
      pass(20);
    },
  },
];
