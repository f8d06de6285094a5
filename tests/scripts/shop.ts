// A shop's program. tsc checks it against client.d.ts and the OpenAPI document, and Node then runs it.
import { Refusal, SeckillClient } from "seckill-client";
import type { Campaign, Checkout, Entry, Order, Place, Sale } from "seckill-client";
import type { components } from "./api.js";

type Api = components["schemas"];
type Same<Ours, Theirs> = [Ours, Theirs, keyof Ours, keyof Theirs] extends [Theirs, Ours, keyof Theirs, keyof Ours] ? true : false;
type Plain<T> = { -readonly [Name in keyof T]: T[Name] };
export const agree: [
  Same<Sale, Plain<Api["PublicSale"]>>,
  Same<Campaign, Plain<Api["PublicCampaign"]>>,
  Same<Order, Plain<Api["Order"]>>,
  Same<Entry, Plain<Api["Entry"]>>,
  Same<Place, Plain<Api["Place"]>>,
  Same<Checkout, Plain<Api["Checkout"]>>,
] = [true, true, true, true, true, true];
export const withoutQuantity: Api["PurchaseRequest"] = {};
export const errors: Api["Problem"]["errors"] = { sku: ["Give one."], variants: [{}, { stock: ["Too many."] }] };

export async function run(baseUrl: string, tokens: string[], saleId: number, raffleId: number) {
  const [kept, keys] = [new Map<string, string>(), new Set<string>()];
  let hasLostAnAnswer = false;
  const client = new SeckillClient({
    baseUrl,
    token: async () => tokens[hasLostAnAnswer ? 1 : 0],
    storage: { getItem: (name) => kept.get(name) ?? null, setItem: (name, text) => kept.set(name, text), removeItem: (name) => kept.delete(name) },
    async fetch(url, options) {
      const [response, headers] = [await fetch(url, options), new Headers(options?.headers)];
      if (!headers.has("Idempotency-Key")) return response;
      keys.add(`${headers.get("Idempotency-Key")} ${kept.size}`);
      if (hasLostAnAnswer) return headers.get("Authorization")?.endsWith(tokens[1]) ? response : Response.error();
      hasLostAnAnswer = true;
      throw new Error("The answer was lost.");
    },
  });
  const { results } = await client.sales({ ids: [saleId], ordering: "starts_at" });
  const order: Order = await client.buy(results[0], { reference: "cart" });
  const checkout: Checkout = await client.checkout(order.id, { provider: "stripe" });
  const entry: Entry = await client.enter(raffleId);
  const listed: Entry[] = await client.entries();
  void (() => client.buy(results[0], { captchaKind: "audio", solveCaptcha: (_url, wasWrong, kind) => (wasWrong ? { kind } : "1") }));
  const plain = new SeckillClient({ baseUrl: `${baseUrl}/`, token: tokens[0] });
  const refusal = await plain.buy(await plain.sale(saleId)).catch((error) => error instanceof Refusal && error.code);
  const failing = new SeckillClient({ baseUrl, token: () => Promise.reject(new Error("Signed out")) });
  const why = await failing.orders(saleId).catch((error: Refusal) => error.message);
  // @ts-expect-error An order's ID is a string, since a number would round it.
  void (() => client.cancel(Number(order.id)));
  return [order.status, keys.size, kept.size, checkout.provider, listed.find(({ id }) => id === entry.id)?.state, refusal, why];
}
