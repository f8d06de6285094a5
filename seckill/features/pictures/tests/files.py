"""Makes the files that operators upload."""

import io

from PIL import Image


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def plain(colour="red", size=(40, 30)):
    return saved(Image.new("RGB", size, colour))


def upload(shop, goods, content, **headers):
    path = f"/api/v1/operator/goods/{goods}/picture"
    return shop.put(path, content=content, headers=shop.as_operator() | headers)
