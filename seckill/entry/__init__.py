"""Who may try to buy: the block list and presales, purchase URLs, and captchas.

A web process checks what it can from memory and from signatures. Redis has the last word, in the
same script call that decides the request.
"""
