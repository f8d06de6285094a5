"""Lets the demo give its samples their pictures."""

from seckill.features.pictures.pictures import set_picture

PICTURE_SETTERS = [set_picture]
