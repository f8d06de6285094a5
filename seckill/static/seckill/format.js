// Puts sentences, money and times into the reader's form, because the server sends every reader the same page. It also
// replaces broken pictures.

export const element = (id) => document.getElementById(id);
export const page = JSON.parse(element("page-data").textContent);

// The reader's own locale is used, unless that would put another language's words on this page. English is shown to
// all whose language the shop lacks, and only Chinese dates would look foreign there.
const readersLocale = new Intl.DateTimeFormat().resolvedOptions().locale; // navigator.language may be no valid tag.
const [pageLanguage, readersLanguage] = [document.documentElement.lang, readersLocale].map((tag) => tag.split("-")[0]);
const fitsThePage = pageLanguage === "en" ? readersLanguage !== "zh" : readersLanguage === pageLanguage;
export const locale = fitsThePage ? readersLocale : document.documentElement.lang;

export function words(word, values = {}) {
  const text = page.words[word] ?? page.words.unknown;
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(locale));
}

/** Writes a span of time as a countdown shows it. */
export function clock(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const parts = [Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60, seconds % 60];
  const time = parts.map((part) => String(part).padStart(2, "0")).join(":");
  return seconds < 86400 ? time : words("days", { days: Math.floor(seconds / 86400), time });
}

const nameOfVariant = (sale, sku) => sale?.variants.find((variant) => variant.sku === sku)?.name || sku;
export const describeDeadline = (order, now) => words("pay_within", { time: clock(Date.parse(order.pay_by) - now) });

export function describeEntry(entry, sale) {
  return [nameOfVariant(sale, entry.sku), words(entry.quantity > 1 ? "up_to" : "quantity", entry)].filter(Boolean).join(" · ");
}

export function describeOrder(order, status) {
  const total = words("total", { quantity: order.quantity, amount: formatMoney(order.amount, order.currency) });
  const remarks = [status === "paid" && order.refunded_quantity && "partly_refunded", order.refund_due && "refund_due"];
  return {
    total: [order.variant_name || order.sku, total].filter(Boolean).join(" · "),
    status: [order.payment_processing ? "processing" : status, ...remarks].filter(Boolean).map((word) => words(word)).join(" · "),
  };
}

/** A Chinese address goes from the province down to the door, and a Western one the other way. */
export function describeAddress({ address }) {
  if (!address) return "";
  const { name, phone, region, city, postal_code: postalCode, line1, line2 } = address;
  const country = new Intl.DisplayNames(locale, { type: "region" }).of(address.country);
  const isChinese = /[\u4e00-\u9fff]/.test(line1);
  const parts = isChinese ? [country, region, city, line1, line2, postalCode] : [line1, line2, city, region, postalCode, country];
  return words("deliver_to", { address: [name, phone, parts.filter(Boolean).join(isChinese ? " " : ", ")].join(" · ") });
}

const dateAndTime = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
export const formatTime = (text) => dateAndTime.format(new Date(text));

/** Formats an amount with as many decimals as the server sent. */
export function formatMoney(amount, currency) {
  const digits = amount.split(".")[1]?.length ?? 0;
  const options = { style: "currency", currency, minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat(locale, options).format(amount);
}

/** Shows the placeholder for every picture that is broken, now or later. */
export function replaceBrokenPictures() {
  function replace(image) {
    const isTheShops = image.dataset?.url && image.getAttribute("src") === image.dataset.url;
    if (isTheShops) image.src = document.body.dataset.noPicture;
  }
  addEventListener("error", ({ target }) => replace(target), true);
  for (const image of document.images) if (image.complete && !image.naturalWidth) replace(image);
}
