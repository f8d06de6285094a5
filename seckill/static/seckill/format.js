// Formats money and times in the browser, because the server sends every reader the same page. It also replaces broken
// pictures.

// The reader's own locale is used, unless that would put another language's words on this page.
const pageLanguage = document.documentElement.lang;
const isChinese = (language) => language.startsWith("zh");
export const locale = isChinese(navigator.language) === isChinese(pageLanguage) ? navigator.language : pageLanguage;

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
