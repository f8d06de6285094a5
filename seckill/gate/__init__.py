"""The routes that the whole crowd calls, which are answered in front of Django.

`app` finds a request's route. Most other modules have the routes of one subject, and the rest have
the objects that those routes share through `runtime`.
"""
