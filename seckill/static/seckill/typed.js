// Keeps what was typed into one of the admin's forms through a lapsed sign-in, or a switch of language. Both lead back to
// the same address, with a fresh form. Passwords and files are never kept.
const SLOT = "seckill:typed";
const user = document.querySelector("#user-tools strong")?.textContent;
const forms = () => [...document.querySelectorAll("#content form[method=post]:not(#changelist-form, #login-form)")];
const isChoice = ({ type }) => type === "checkbox" || type === "radio";

/** `opened` has the values that the form began with, so a colleague's edit in between is still noticed. */
function fieldsOf(form) {
  const isTyped = ({ type }) => !["hidden", "password", "file", "submit", "button"].includes(type);
  return [...form.elements].filter((each) => each.name && !each.name.includes("__prefix__") && (isTyped(each) || each.name === "opened"));
}

function valuesOf(field) {
  if (isChoice(field)) return field.checked ? [field.value] : [];
  // Django shows a list of many choices as two boxes, and the one with the name has those that are chosen.
  return field.multiple ? [...(field.matches(".filtered") ? field.options : field.selectedOptions)].map(({ value }) => value) : [field.value];
}

function typedIn(form) {
  const typed = {};
  for (const field of fieldsOf(form)) typed[field.name] = [...(typed[field.name] ?? []), ...valuesOf(field)];
  return typed;
}

function fill(form, typed) {
  for (const field of fieldsOf(form).filter(({ name }) => name in typed)) {
    const values = typed[field.name];
    if (isChoice(field)) field.checked = values.includes(field.value);
    else if (field.multiple) for (const option of field.options) option.selected = values.includes(option.value);
    else [field.value] = values;
  }
}

/** A row's fields have names such as variants-3-sku. */
function addRows(form, typed) {
  for (const name of Object.keys(typed)) {
    const group = name.match(/^(\w+)-\d+-/)?.[1];
    if (group && !form.elements[name]) form.querySelector(`#${group}-group .add-row a`)?.click();
  }
}

function bringBack({ typed, reason }) {
  if (JSON.stringify(typed) === JSON.stringify(forms().map(typedIn))) return;
  const fillAll = () => forms().forEach((form, index) => fill(form, typed[index] ?? {}));
  fillAll(); // This comes before Django splits a list of choices.
  addEventListener("load", () => window.django?.jQuery?.(() => (forms().forEach((form, index) => addRows(form, typed[index] ?? {})), fillAll())));
  const note = document.getElementById(`typed-${reason}`).content.cloneNode(true);
  document.getElementById("content").before(note);
}

const kept = JSON.parse(sessionStorage.getItem(SLOT));
if (document.getElementById("login-form")) {
  if (kept) sessionStorage.setItem(SLOT, JSON.stringify({ ...kept, reason: "sign-in" }));
} else {
  sessionStorage.removeItem(SLOT);
  if (kept?.reason && kept.path === location.pathname && kept.user === user) bringBack(kept);
  let isEdited = Boolean(kept?.reason || document.querySelector(".errorlist"));
  document.getElementById("content").addEventListener("input", () => (isEdited = true));
  addEventListener("submit", ({ target }) => {
    const isSwitch = target.matches(".language");
    if (isSwitch ? !isEdited : !forms().includes(target)) return;
    sessionStorage.setItem(SLOT, JSON.stringify({ path: location.pathname, user, typed: forms().map(typedIn), reason: isSwitch && "language" }));
  });
}
