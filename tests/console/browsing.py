"""Reads the admin's pages as a browser would."""

import re
from html.parser import HTMLParser


class Page(HTMLParser):
    """Collects a page's links, its visible text, and what its main form would send untouched."""

    def __init__(self, response):
        super().__init__()
        self.links, self.texts, self.fields = [], [], {}
        self._open, self._name, self._is_in_form = "", "", False
        self.feed(response.text)

    def handle_starttag(self, tag, pairs):
        attributes, self._open = dict(pairs), tag
        self._name = attributes.get("name", self._name)
        if tag == "a" and "href" in attributes:
            self.links.append(attributes["href"])
        elif tag == "form":
            self._is_in_form = attributes.get("id", "").endswith("_form")
        elif tag == "option" and "selected" in attributes:
            self._send(attributes["value"])
        elif tag == "input" and attributes.get("type") in ("checkbox", "radio"):
            if "checked" in attributes:
                self._send(attributes.get("value", "on"))
        elif tag == "input" and attributes.get("type") != "submit":
            self._send(attributes.get("value") or "")

    def handle_endtag(self, tag):
        self._open = ""

    def handle_data(self, text):
        if self._open == "textarea":
            self._send(re.sub(r"\r?\n", "\r\n", text.removeprefix("\n")))
        elif self._open not in ("script", "style", "code") and text.strip():
            self.texts.append(text.strip())

    def _send(self, value):
        if self._is_in_form and "__prefix__" not in self._name:
            self.fields.setdefault(self._name, []).append(value)


def with_variants(form, *rows):
    """Adds rows such as "M,Medium,5,3" to a sale's form, after those that are stored."""
    first = int("".join(form.get("variants-INITIAL_FORMS", "0")))
    added = {
        f"variants-{first + number}-{name}": cell
        for number, row in enumerate(rows)
        for name, cell in zip(("sku", "name", "price", "stock"), row.split(","), strict=True)
    }
    counts = {"variants-TOTAL_FORMS": [str(first + len(rows))]}
    return {"variants-INITIAL_FORMS": "0"} | form | added | counts


def slot_cells(number, start, end, units=""):
    """Returns what a browser sends for a row of slots. A time is a date, a space and an hour."""
    names = ("starts_at_0", "starts_at_1", "ends_at_0", "ends_at_1", "units")
    cells = (*start.partition(" ")[::2], *end.partition(" ")[::2], units)
    return {f"slots-{number}-{name}": [cell] for name, cell in zip(names, cells, strict=True)}


def confirmed(client, path, form=None):
    """Sends a form that publishes a sale, and says yes to the question."""
    asked = client.post(path, form)
    (confirmation,) = re.findall(r'name="confirm" value="(\w+)"', asked.text)
    return client.post(path, Page(asked).fields | {"confirm": confirmation}, follow=True)
