// Changes a page only where it differs from what it should show, so that the focus stays, and a screen reader does not
// announce anything twice. All text goes in as text, never as markup.
import { element, words } from "./format.js";

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** A picture that has proved broken keeps its placeholder, until its address changes. */
export function showPicture(image, url) {
  if (image.dataset.url !== url) image.src = url || document.body.dataset.noPicture;
  image.dataset.url = url;
}

/** Shows those of the sentences that there are, in the tone of the last. */
export function say(target, ...sentences) {
  const said = sentences.filter(Boolean);
  setText(target, said.map((sentence) => words(sentence.word, sentence)).join(" "));
  target.dataset.tone = said.pop()?.tone ?? "";
}

/** Gives `list` one copy of the template for each key, in order, and keeps those that it has. */
export function childrenFor(list, template, keys) {
  const known = new Map([...list.children].map((child) => [child.dataset.key, child]));
  const children = keys.map((key) => known.get(key) ?? element(template).content.firstElementChild.cloneNode(true));
  children.forEach((child, index) => (child.dataset.key = keys[index]));
  if (children.length !== known.size || children.some((child, index) => child !== list.children[index])) {
    const focused = document.activeElement;
    list.replaceChildren(...children);
    if (list.contains(focused)) focused.focus({ preventScroll: true });
  }
  return children;
}
