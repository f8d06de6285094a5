// Says who the buyer is in the header of every page, and leads them to the shop's sign-in.
import { buyerOf } from "./client.js";
import { setText } from "./dom.js";
import { element, page, words } from "./format.js";
import "./look.js";
import { keepToken, keptToken } from "./session.js";

export const buyerNamedBy = (token) => buyerOf(token, page.buyerClaim);
export const signInUrl = () => page.signInUrl.replaceAll("{return_to}", encodeURIComponent(location.href));

export function showAccount(buyer, maySignIn) {
  setText(element("buyer"), buyer?.id.startsWith("seckill:guest:") ? words("guest") : (buyer?.name ?? ""));
  element("sign-in").hidden = Boolean(buyer) || !maySignIn;
  element("sign-out").hidden = !buyer;
}

/** Calls `show(buyer, isTokenBad)` now and whenever the token changes. The sale page has its own state for this. */
export function followAccount(show) {
  let shown;
  function update() {
    const token = keptToken();
    if (token === shown) return;
    const buyer = buyerNamedBy((shown = token));
    showAccount(buyer, page.signInUrl);
    show(buyer, Boolean(token && !buyer));
  }
  element("sign-in").addEventListener("click", () => location.assign(signInUrl()));
  element("sign-out").addEventListener("click", () => (keepToken(null), update()));
  for (const name of ["storage", "hashchange", "pageshow"]) addEventListener(name, update);
  update();
}
