// Keeps the buyer's token where all tabs share it. A shop hands the token over in the URL's fragment, which a browser
// sends to no server.
import { storageNamed } from "./storage.js";

const TOKEN_SLOT = "seckill:token";
export const [forAllTabs, forThisTab] = ["localStorage", "sessionStorage"].map(storageNamed);

export const keptToken = () => forAllTabs.getItem(TOKEN_SLOT);

export function keepToken(token) {
  if (token) forAllTabs.setItem(TOKEN_SLOT, token);
  else forAllTabs.removeItem(TOKEN_SLOT);
}

function takeTokenFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  keepToken(token.trim());
  history.replaceState(null, "", location.pathname + location.search);
}

takeTokenFromUrl();
addEventListener("hashchange", takeTokenFromUrl);
