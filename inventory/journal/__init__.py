"""The journal makes Redis's decisions final: nobody hears "yes" until PostgreSQL has it.

Each step in which Redis gives something away, or changes its rules, adds a *link* to the sale's
*chain*. A link has a number, an ID that no other link has, and its parent's ID. Redis keeps the
*tail*: the links that it has not been told are committed. PostgreSQL keeps the *head*: the last
link that it has committed.

Before anyone is answered, the tail is *pushed*. PostgreSQL takes a link only if its parent is the
head, as git takes a fast-forward. So a Redis that has lost a link, or has a rival, can commit
nothing, and is rebuilt. A number alone would not do, since an older copy uses its numbers again.

The sales of a campaign share one chain, as chains.py says.

Read push.sql first. links.py is for code that blocks, and pusher.py for the gate.
"""
