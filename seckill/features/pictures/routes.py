"""Gives a crowd its pictures from memory. Django reads each from PostgreSQL once a process."""

import math

from seckill.features.pictures.pictures import FOLDER
from seckill.gate.routing import Outcome, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import Request
from seckill.http.shared import SharedAnswers


class PictureRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._pictures = SharedAnswers(runtime.django)  # With its own memory, it evicts no page.

    @route("GET", rf"{FOLDER}[0-9a-f]+\.webp")
    def picture(self, request: Request) -> Outcome:
        return self._pictures.answer(request, request.path.encode(), "", math.inf)


ROUTES = [PictureRoutes]
