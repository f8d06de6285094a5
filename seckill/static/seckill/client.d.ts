// These are the types of client.js. Money is a decimal string, a time is RFC 3339, and an order's ID is a string.
// The server may add fields, codes and states.

export interface Variant {
  sku: string;
  name: string;
  price: string;
  stock: number;
  remaining: number;
}

export interface Slot {
  starts_at: string;
  ends_at: string;
  /** With null, it releases all that later slots do not ask for. */
  units?: number | null;
}

export interface Sale {
  id: number;
  external_id: string;
  goods: number;
  name: string;
  description: string;
  picture_url: string;
  price: string;
  list_price: string | null;
  currency: string;
  stock: number;
  /** With slots, this is what the running one can give, or else the next. */
  remaining: number;
  variants: Variant[];
  starts_at: string;
  ends_at: string;
  slots: Slot[];
  campaign: number | null;
  server_time: string;
  /** Between slots it is "scheduled", and "sold_out" may last only until the next. */
  state: "scheduled" | "open" | "sold_out" | "paused" | "ended";
  paused: boolean;
  per_buyer_limit: number;
  max_holds_per_buyer: number | null;
  presale: boolean;
  payment_window_seconds: number;
  late_payment: "refund" | "accept";
  entry: "open" | "ticket" | "captcha" | "queue" | "raffle";
  admit_per_second: number;
  draw_at: string | null;
  draw_state: "open" | "closed" | "awaiting_beacon" | "drawn" | null;
  beacon: boolean;
  waiting_list: boolean;
  offer_window_seconds: number;
  needs_address: boolean;
  seed_hash: string | null;
  seed: string | null;
}

type OnACard = "id" | "name" | "picture_url" | "price" | "list_price" | "currency" | "presale" | "entry" | "paused" | "draw_at" | "draw_state";

export interface Campaign {
  id: number;
  name: string;
  per_buyer_limit: number | null;
  /** Each slot says how its sales stand in it. */
  slots: { starts_at: string; ends_at: string; sales: Pick<Sale, "id" | "state" | "remaining" | "stock">[] }[];
  sales: (Pick<Sale, OnACard> & { prices_differ: boolean })[];
}

/** A part that was not given is empty. */
export interface Address {
  name: string;
  phone: string;
  /** This is a code of two letters, such as "CN". */
  country: string;
  region: string;
  city: string;
  postal_code: string;
  line1: string;
  line2: string;
}

/** The country decides which of `region`, `city` and `postal_code` are needed too. */
export type NewAddress = Pick<Address, "name" | "phone" | "country" | "line1"> & Partial<Address>;

export interface Order {
  id: string;
  sale: number;
  sale_external_id: string;
  buyer: string;
  sku: string;
  /** These two are as they were when the order was placed. */
  name: string;
  variant_name: string;
  needs_address: boolean;
  address: Address | null;
  reference: string;
  quantity: number;
  amount: string;
  currency: string;
  status: "pending_payment" | "paid" | "cancelled" | "expired" | "refunded" | "failed";
  source: "purchase" | "raffle" | "waiting_list";
  refund_due: boolean;
  /** Money is on its way, so the buyer must not be asked to pay. */
  payment_processing: boolean;
  refunded_quantity: number;
  dispute: "" | "open" | "won" | "lost";
  pay_by: string;
  paid_at: string | null;
  created_at: string;
  updated_at: string;
}

export interface Entry {
  id: string;
  sale: number;
  buyer: string;
  state: "entered" | "waiting" | "won" | "lapsed" | "lost" | "withdrawn";
  sku: string;
  /** The entry wants up to this many. Its order says how many it got. */
  quantity: number;
  reference: string;
  position: number | null;
  order_id: string | null;
  created_at: string;
}

export interface Checkout {
  provider: string;
  url: string;
  expires_at: string;
  /** If there is one, show this image in place of going to `url`. */
  qr_code?: string;
}

/** A buyer's place in a waiting room. */
export interface Place {
  state: "waiting" | "admitted" | "sold_out" | "limit_reached";
  position: number | null;
  ahead: number | null;
  estimated_wait_seconds: number | null;
  poll_after_seconds: number;
  paused: boolean;
  draw_open: boolean;
  draw_number: number | null;
  sku: string | null;
  others_left: boolean;
  missed_turn: boolean;
  purchase_url?: string;
  turn_seconds_left?: number;
}

export interface Wanted {
  quantity?: number;
  sku?: string;
  /** This is the shop's own text, which the order keeps. */
  reference?: string;
}

/** An image shows a sum. A sound speaks digits. */
export type CaptchaKind = "image" | "audio";
/** This is what the buyer typed, or the kind of captcha that they want instead. */
export type CaptchaAnswer = string | { kind: CaptchaKind };

export interface BuyOptions extends Wanted {
  /** With the price and the currency that the buyer saw, any other is refused as `price_changed`. */
  price?: string;
  currency?: string;
  onProgress?: (step: "waiting" | "buying" | "retrying" | "queued", place?: Place) => void;
  /** A sale with a captcha needs this. `url` is a data: URL, for an `img` or an `audio` element. */
  solveCaptcha?: (url: string, wasWrong: boolean, kind: CaptchaKind) => CaptchaAnswer | Promise<CaptchaAnswer>;
  /** The first captcha is of this kind. The default is "image". */
  captchaKind?: CaptchaKind;
}

export interface SaleFilters {
  state?: Sale["state"];
  external_id?: string;
  ids?: number[];
  starts_after?: string;
  starts_before?: string;
  ordering?: "starts_at" | "-starts_at";
  limit?: number;
  cursor?: string;
}

/** A function is called before each request that needs a token, so it should keep one while it lasts. */
export type Token = string | null | (() => string | null | Promise<string | null>);

export interface KeyStorage {
  getItem(name: string): string | null;
  setItem(name: string, text: string): unknown;
  removeItem(name: string): unknown;
}

export interface ClientOptions {
  baseUrl?: string;
  token?: Token;
  /** A purchase's key is kept here. The default is `localStorage` in a browser, and memory elsewhere. */
  storage?: KeyStorage;
  fetch?: typeof fetch;
}

/** The code "unavailable" means that the outcome is unknown. Calling `buy` again then cannot buy twice. */
export class Refusal extends Error {
  constructor(code: string, detail?: string);
  code: string;
  /** With the code "limit_reached", this says whose limit refused. */
  limit?: "sale" | "campaign";
  /** With the code "invalid_request", this has the messages for each wrong field. */
  errors?: Record<string, string[]>;
}

export class SeckillClient {
  constructor(options?: ClientOptions);
  baseUrl: string;
  token: Token;
  storage: KeyStorage;
  /** Returns the server's time in ms, once `sale` has answered. */
  now(): number;
  sale(id: number): Promise<Sale>;
  campaign(id: number): Promise<Campaign>;
  sales(filters?: SaleFilters): Promise<{ results: Sale[]; next: string | null }>;
  /** In a waiting room, it rejects with the code "changed_elsewhere" once a later call names another variant. */
  buy(sale: Sale, options?: BuyOptions): Promise<Order>;
  /** Returns the quantity of a purchase that a reload interrupted, or 0. If `token` is a function, first await `orders`. */
  unfinished(saleId: number): number;
  leaveQueue(saleId: number): Promise<null>;
  enter(saleId: number, wanted?: Wanted): Promise<Entry>;
  entry(saleId: number): Promise<Entry | null>;
  /** Resolves with the buyer's last entry in each sale, newest first. */
  entries(): Promise<Entry[]>;
  withdraw(saleId: number): Promise<null>;
  orders(saleId: number): Promise<Order[]>;
  /** Once the order is paid, only a missing address can be given. */
  setAddress(orderId: string, address: NewAddress): Promise<Order>;
  /** This and `checkout` may wait minutes for an earlier checkout to lapse. `onWait` hears how long. */
  cancel(orderId: string, options?: { onWait?: (seconds: number) => void }): Promise<Order>;
  checkout(orderId: string, options?: { provider?: string; returnUrl?: string; onWait?: (seconds: number) => void }): Promise<Checkout>;
  /** Has the provider asked whether the order is paid. Call it when the buyer comes back. */
  refreshCheckout(orderId: string): Promise<Order>;
  /** Calls any other route, and repeats the call after a 429, a 5xx or a dropped connection. */
  request<T = unknown>(
    method: string,
    path: string,
    options?: { body?: unknown; key?: string; anonymous?: boolean; onRetry?: () => void; tries?: number },
  ): Promise<T>;
}
