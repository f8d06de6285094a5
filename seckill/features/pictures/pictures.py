"""Stores pictures, gives goods their addresses, and forgets those that no goods show."""

import hashlib
from datetime import datetime, timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import F, Func, TextField, Value
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.common.supervision import surviving
from inventory.locks import bounded_transaction
from inventory.models import Goods, Picture
from seckill.features.pictures.scaling import scaled
from seckill.operating.sales import save_goods

FOLDER = "/api/v1/pictures/"
KEPT_UNUSED = timedelta(days=1)  # Open pages and forms, and a fresh export, may still name it.


def set_picture(*, goods: Goods, content: bytes, site: str = "") -> Goods:
    """`site` is the address at which the upload came. It counts without SECKILL_PUBLIC_URL."""
    webp = scaled(content)
    with bounded_transaction():
        # Scaling takes a moment, in which someone may have edited or deleted the goods.
        current = get_object_or_404(Goods.objects.select_for_update(no_key=True), pk=goods.pk)
        save_goods(goods=current, values={"picture_url": store(webp=webp, site=site)})
    goods.refresh_from_db()
    return goods


@bounded_transaction()
def store(*, webp: bytes, site: str) -> str:
    """Stores a scaled picture, and returns its address."""
    digest = hashlib.blake2b(webp, digest_size=16).hexdigest()
    url = f"{settings.SECKILL_PUBLIC_URL or site.rstrip('/')}{FOLDER}{digest}.webp"
    try:
        Goods._meta.get_field("picture_url").run_validators(url)
    except ValidationError as error:
        detail = _("Set SECKILL_PUBLIC_URL to the full address at which buyers reach Seckill.")
        raise Problem(Code.INVALID_REQUEST, detail) from error
    locked = Picture.objects.select_for_update()
    picture, _is_new = locked.get_or_create(digest=digest, defaults={"content": webp})
    picture.urls, picture.unused_since = sorted({*picture.urls, url}), None
    picture.save(update_fields=["urls", "unused_since"])
    return url


def follow_the_public_url(*, now: datetime) -> None:
    """Moves the addresses that Seckill gave out to where it is now. An operator's own stay."""
    if not (site := settings.SECKILL_PUBLIC_URL):
        return
    given = Picture.objects.values(url=Func(F("urls"), function="unnest"))
    outdated = Goods.objects.filter(picture_url__in=given).exclude(
        picture_url__startswith=site + FOLDER
    )
    for pk in outdated.values_list("pk", flat=True):
        with surviving("moving a picture"), bounded_transaction():
            for goods in outdated.filter(pk=pk).select_for_update(no_key=True):
                webp = Picture.objects.get(urls__contains=[goods.picture_url]).content
                save_goods(goods=goods, values={"picture_url": store(webp=bytes(webp), site=site)})


def forget_unused_pictures(*, now: datetime) -> None:
    """An address counts on any host, since a shop may put its CDN in front."""
    pattern = Value(f"{FOLDER}([0-9a-f]+)")
    digest = Func(F("picture_url"), pattern, function="substring", output_field=TextField())
    used = Goods.objects.annotate(digest=digest).filter(digest__isnull=False).values("digest")
    Picture.objects.filter(digest__in=used).exclude(unused_since=None).update(unused_since=None)
    unused = Picture.objects.exclude(digest__in=used)
    unused.filter(unused_since=None).update(unused_since=now)
    unused.filter(unused_since__lt=now - KEPT_UNUSED).delete()
