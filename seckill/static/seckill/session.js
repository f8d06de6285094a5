// The buyer's token. A shop hands it over in the URL's fragment, which a browser sends to no server.
const SLOT = "seckill:token";

function takeFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    keepToken(token.trim());
    history.replaceState(null, "", location.pathname + location.search);
  }
  return token;
}

export const keptToken = () => sessionStorage.getItem(SLOT);

export function keepToken(token) {
  if (token) sessionStorage.setItem(SLOT, token);
  else sessionStorage.removeItem(SLOT);
}

takeFromUrl();
addEventListener("hashchange", () => takeFromUrl() && location.reload());
