// What the sale page's scripts share. All text goes in as text, never as markup.
export const page = JSON.parse(document.getElementById("page-data").textContent);
export const element = (id) => document.getElementById(id);

export function words(name, values = {}) {
  return (page.words[name] ?? page.words.unknown).replace(/\{(\w+)\}/g, (_, key) => values[key]);
}

/** Leaves equal text alone, so that a screen reader does not announce it again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function say(text, { bad = false } = {}) {
  setText(element("message"), text);
  element("message").classList.toggle("bad", bad);
}

export function clock(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const parts = [Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60, seconds % 60];
  const time = parts.map((part) => String(part).padStart(2, "0")).join(":");
  return seconds < 86400 ? time : words("days", { days: Math.floor(seconds / 86400), time });
}

/** Shows a hidden form, and resolves with its fields when it is submitted. */
export function ask(form) {
  form.reset();
  form.hidden = false;
  form.querySelector("input").focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      form.hidden = true;
      resolve(Object.fromEntries(new FormData(form)));
    };
  });
}
