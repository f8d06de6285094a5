"""The routes that the whole crowd calls, which are answered in front of Django.

`app` finds a request's route, and each other module has the routes of one subject. They share the
objects in `runtime`.
"""
