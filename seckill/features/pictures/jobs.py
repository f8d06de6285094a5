"""Beat keeps the pictures' addresses true, and removes the pictures that were replaced."""

from seckill.features.pictures.pictures import follow_the_public_url, forget_unused_pictures

CHORES = [follow_the_public_url, forget_unused_pictures]
