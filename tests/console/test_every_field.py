"""Takes every field of every form through an error, and past a colleague's edit.

The forms and their fields are read from the admin, so those that are added later are tested too. A
new model needs a row in `rows`, and a field that takes only certain text needs it in TEXTS.
"""

from collections import Counter

import pytest
from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.test import RequestFactory
from django.urls import reverse
from rest_framework.authtoken.models import TokenProxy

from inventory.locks import SaleBusy
from inventory.models import Campaign, Goods, Sale, Variant
from seckill.console import registry as _registers_the_models  # noqa: F401
from seckill.console.editing import CarefulAdmin
from seckill.console.slot_rows import SlotsField
from seckill.operating.campaigns import create_campaign
from tests.console.browsing import Page, slot_cells

pytestmark = pytest.mark.usefixtures("stores")
TEXTS = {
    "currency": ("EUR", "USD"),
    "email": ("one@example.com", "two@example.com"),
    "picture_url": ("https://example.com/1.png", "https://example.com/2.png"),
    "required_claim": ("tier = gold", "tier = silver"),
    "variants-0-price": ("7.00", "8.00"),
}
PASSWORD = "Kx7-unusual"


def models_that_allow(verb, but=None):
    request = RequestFactory().get("/")
    request.user = User(is_superuser=True)
    models = [
        model
        for model in filter(admin.site.is_registered, apps.get_models())
        if model is not but
        if getattr(admin.site.get_model_admin(model), f"has_{verb}_permission")(request)
    ]
    return pytest.mark.parametrize("model", models)


@pytest.fixture
def rows(shop):
    """Makes a row of each model that has a change form, and enough others to choose from."""
    for name in "abc":
        Goods.objects.create(name=name), Group.objects.create(name=name)
        User.objects.create(username=name)
    campaigns = [create_campaign(values={"name": name}) for name in "abc"]
    sale = shop.create_sale(
        5, draft=True, starts_at="2090-01-01T08:00Z", ends_at="2099-01-01T08:00Z"
    )
    return {
        Campaign: campaigns[0],
        Goods: Goods.objects.first(),
        Group: Group.objects.first(),
        Sale: Sale.objects.get(pk=sale),
        TokenProxy: TokenProxy.objects.get(),
        User: User.objects.create(username="new"),
    }


def path_of(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def edits_of(bound, shown):
    """Returns two different edits of a field, as a browser sends them. A checkbox has only one."""
    name, field = bound.html_name, bound.field
    if isinstance(field, forms.BooleanField):
        return [{name: [] if name in shown else ["on"]}]
    if isinstance(field, SlotsField):
        cells = slot_cells(0, "2091-02-01 08:00:00", "2098-02-01 08:00:00", "3")
        times = {key.removeprefix("slots-0-"): cells[key] for key in cells if "_at_" in key}
        return [cells | times]  # The slots set the sale's own times.
    if isinstance(field, forms.SplitDateTimeField):
        year = {"starts_at": 2091, "draw_at": 2095}.get(name, 2098)
        needs = {"entry": ["raffle"]} if name == "draw_at" else {}
        return [
            {f"{name}_0": [f"{year}-02-0{n}"], f"{name}_1": [f"0{n}:30:15"]} | needs for n in (1, 2)
        ]
    if isinstance(field, forms.ChoiceField):
        choices = [[str(value)] for value, _label in field.choices if value]
        if name == "user":  # A user has at most one token.
            choices = [[str(user.pk)] for user in User.objects.filter(auth_token=None)]
        return [{name: choice} for choice in choices if choice != shown.get(name)][:2]
    numbers = ("7", "8") if isinstance(field, forms.IntegerField) else None
    return [{name: [text]} for text in TEXTS.get(name, numbers or (f"{name}1", f"{name}2"))]


def each_field(client, path):
    """Yields the opened form with each field and its edits, and undoes what was saved between."""
    opened = client.get(path)
    shown = Page(opened).fields
    rows = [inline.forms[0] for inline in opened.context["inline_admin_formsets"]]
    cells = [row[name] for row in rows for name in Variant.FIELDS]
    for bound in [*opened.context["adminform"].form, *cells]:
        if not (bound.field.disabled or isinstance(bound.field, forms.FileField)):
            with transaction.atomic():
                yield shown, bound, edits_of(bound, shown)
                transaction.set_rollback(True)


def is_saved(client, path, form):
    return client.post(path, form).status_code == 302


def shows(response, edit):
    fields = Page(response).fields
    return all(Counter(fields.get(name, [])) == Counter(values) for name, values in edit.items())


def has(client, row, edit):
    """Tells whether a fresh form shows the edit. A token's address changes with its user."""
    key = row._meta.pk.attname
    stored = type(row).objects.get(**{key: getattr(row, key)})
    return shows(client.get(path_of(type(row), "change", stored.pk)), edit)


def refused_once(client, path, form, monkeypatch):
    def refuse(*args):
        raise SaleBusy

    with monkeypatch.context() as patched:
        patched.setattr(CarefulAdmin, "construct_change_message", refuse)
        response = client.post(path, form)
    assert "The sale is busy" in response.text
    return response


@models_that_allow("change")
def test_an_edit_survives_a_mistake_in_another_field(admin_client, rows, model):
    path = path_of(model, "change", rows[model].pk)
    names = [bound.html_name for _shown, bound, _edits in each_field(admin_client, path)]
    for shown, bound, (edit, *_) in each_field(admin_client, path):
        other = next((name for name in names if name != bound.html_name), bound.html_name)
        form = shown | edit
        refused = admin_client.post(path, form | {other: "\0"})
        assert refused.status_code == 200, bound.name
        mended = Page(refused).fields | {other: form.get(other, [])}
        assert is_saved(admin_client, path, mended), bound.name
        assert has(admin_client, rows[model], edit), bound.name


@models_that_allow("change")
def test_an_edit_survives_a_services_refusal(admin_client, rows, model, monkeypatch):
    path = path_of(model, "change", rows[model].pk)
    for shown, bound, (edit, *_) in each_field(admin_client, path):
        refused = refused_once(admin_client, path, shown | edit, monkeypatch)
        assert is_saved(admin_client, path, Page(refused).fields), bound.name
        assert has(admin_client, rows[model], edit), bound.name


@models_that_allow("add")
def test_an_add_form_keeps_what_was_typed_through_a_refusal(admin_client, rows, model, monkeypatch):
    path, typed, passwords = path_of(model, "add"), {}, {}
    for _shown, bound, (edit, *_) in each_field(admin_client, path):
        if isinstance(bound.field.widget, forms.PasswordInput):
            passwords[bound.name] = PASSWORD  # Django sends none back, and asks for it again.
        elif bound.name != "slots":  # The sale is a raffle, which has none.
            typed |= edit
    before, form = model.objects.count(), Page(admin_client.get(path)).fields | typed
    refused = refused_once(admin_client, path, form | passwords, monkeypatch)
    assert shows(refused, typed)
    assert is_saved(admin_client, path, Page(refused).fields | passwords)
    assert model.objects.count() == before + 1


# A token's address is its user's ID, so its form cannot be sent again once it has been saved.
@models_that_allow("change", but=TokenProxy)
def test_a_colleagues_edit_of_any_field_makes_a_form_stale(admin_client, rows, model):
    path = path_of(model, "change", rows[model].pk)
    for shown, bound, (theirs, *_) in each_field(admin_client, path):
        assert is_saved(admin_client, path, shown | theirs), bound.name
        refused = admin_client.post(path, shown)
        assert "someone made the changes below" in refused.text, bound.name
        assert has(admin_client, rows[model], theirs), bound.name
        assert is_saved(admin_client, path, Page(refused).fields | theirs), bound.name


@models_that_allow("change", but=TokenProxy)
def test_a_field_that_is_emptied_is_saved_empty_or_refused(admin_client, rows, model):
    path = path_of(model, "change", rows[model].pk)
    for shown, bound, (edit, *_) in each_field(admin_client, path):
        if not isinstance(bound.field, forms.BooleanField | forms.ChoiceField):
            assert is_saved(admin_client, path, shown | edit), bound.name
            empty = {name: [""] for name in edit}
            if is_saved(admin_client, path, Page(admin_client.get(path)).fields | empty):
                assert has(admin_client, rows[model], empty), bound.name
