// Keeps a page legible in any shop's look, and closes the language menu.
const LEAST_CONTRAST = 4.5;

/** This is WCAG's relative luminance of a computed colour. */
function luminanceOf(colour) {
  const channels = colour.match(/[\d.]+/g).map((each) => each / 255);
  const [red, green, blue] = channels.map((each) => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** A shop may give one colour of prices for both modes. Where that is too faint, they get the colour of the text. */
function keepPricesLegible() {
  const sample = document.body.appendChild(document.createElement("span"));
  const [price, ...backgrounds] = ["--price", "--page", "--card"].map((name) => {
    sample.style.color = `var(${name})`;
    return luminanceOf(getComputedStyle(sample).color) + 0.05;
  });
  sample.remove();
  const isFaint = backgrounds.some((each) => Math.max(each / price, price / each) < LEAST_CONTRAST);
  document.body.classList.toggle("faint-prices", isFaint);
}

/** A wide logo has the shop's name in it. */
function fitLogo() {
  const logo = document.querySelector("header img");
  logo.parentElement.classList.toggle("wordmark", logo.naturalWidth > 2 * logo.naturalHeight);
}

function closeLanguageMenu({ target, key }) {
  const menu = document.querySelector(".language details[open]");
  if (menu && (key ? key === "Escape" : !menu.contains(target))) menu.open = false;
}

keepPricesLegible();
fitLogo();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", keepPricesLegible);
document.querySelector("header img").addEventListener("load", fitLogo);
for (const name of ["click", "keydown", "focusin"]) addEventListener(name, closeLanguageMenu);
