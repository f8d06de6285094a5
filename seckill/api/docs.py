"""Serves the OpenAPI document and Swagger UI, under a rate limit, since anyone may ask for them."""

from typing import Any

from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation

from seckill.middleware.policy import POLICY
from seckill.middleware.ratelimit import rate_limit


@rate_limit("10/s")
class Schema(SpectacularJSONAPIView):
    pass


@rate_limit("10/s")
class Docs(SpectacularSwaggerSplitView):
    content_negotiation_class: Any = DefaultContentNegotiation

    def finalize_response(self, request: Any, response: Any, *args: Any, **kwargs: Any) -> Any:
        inline_styles = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")
        response["Content-Security-Policy"] = inline_styles  # Swagger UI needs inline styles.
        return super().finalize_response(request, response, *args, **kwargs)
