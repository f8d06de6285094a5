"""An operator can upload the picture of goods, and Seckill then serves it.

`scaling` turns the file into a small WebP. `pictures` keeps that in PostgreSQL, which every host
reaches, under a hash of its content. So one address always has the same picture, and is cached for
good. The goods have only that address, as they would for a picture from anywhere else.
"""
