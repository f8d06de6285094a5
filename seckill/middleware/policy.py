"""Tells browsers what a page may load, and that they must not cache the API's answers."""

from urllib.parse import quote, urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

# Goods' pictures come from anywhere, and a captcha is a data: URL.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: https: http:; media-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class BrowserPolicyMiddleware(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.get("Content-Type", "").startswith("text/html"):
            is_branded = settings.SECKILL_BRAND_CSS_URL and not request.path.startswith("/admin/")
            response.setdefault("Content-Security-Policy", _with_brand() if is_branded else POLICY)
        elif request.path.startswith("/api/v1/"):
            response.setdefault("Cache-Control", "no-store")
        return response


def _with_brand() -> str:
    """Also allow the shop's one style sheet, and fonts from the host that serves it."""
    url = urlsplit(settings.SECKILL_BRAND_CSS_URL)
    if not url.netloc:
        return f"{POLICY}; font-src 'self'"
    origin = f"{url.scheme}://{url.netloc.encode('idna').decode()}"
    styles = f"style-src 'self' {origin}{quote(url.path, safe='/%')}"
    return f"{POLICY}; font-src {origin}".replace("style-src 'self'", styles)
