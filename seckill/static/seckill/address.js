// Writes an order's delivery address, or the form that asks for it, into the order's card on the sale page. What the buyer
// types stays in the form until it is sent, so nothing that the page hears meanwhile can overwrite it.
import { childrenFor, say, setText } from "./dom.js";
import { describeAddress, locale, page } from "./format.js";

export function renderAddress(card, order, { form: view, mayChange }) {
  setText(card.querySelector(".address"), view ? "" : describeAddress(order));
  card.querySelector(".change-address").hidden = !mayChange;
  const editor = card.querySelector(".address-editor");
  const opens = !editor.children.length;
  if (!view && editor.contains(document.activeElement)) card.focus();
  const [form] = childrenFor(editor, "address-form", view ? [order.id] : []);
  if (!form) return;
  if (opens) fill(form, view.start);
  if (opens && order.address) form.elements.name.focus();
  say(form.querySelector(".address-prompt"), view.prompt);
  form.querySelector(".keep-address").hidden = !order.address;
  const wasMarked = form.querySelector("[aria-invalid=true]");
  for (const field of form.querySelectorAll("[name]")) renderField(field, form.elements.country.value, view.errors[field.name]);
  if (!wasMarked) form.querySelector("[aria-invalid=true]")?.focus();
}

function renderField(field, country, errors) {
  const label = field.closest("label");
  const neededIn = page.neededIn[field.name];
  if (neededIn) {
    field.required = !country || neededIn.includes(country);
    label.querySelector(".optional").hidden = field.required;
  }
  field.setAttribute("aria-invalid", Boolean(errors));
  setText(label.querySelector(".error"), errors?.join(" ") ?? "");
}

function fill(form, address) {
  const names = new Intl.DisplayNames(locale, { type: "region" });
  const options = page.countries.split(" ").map((code) => new Option(names.of(code), code));
  const { compare } = new Intl.Collator(locale);
  form.elements.country.append(...options.sort((a, b) => compare(a.text, b.text)));
  for (const field of form.querySelectorAll("[name]")) field.value = address[field.name] ?? "";
}
