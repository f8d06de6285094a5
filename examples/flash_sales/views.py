import time
from urllib.parse import urldefrag

import jwt
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseRedirect
from django.views.decorators.cache import never_cache


@never_cache
@login_required
def sign_in(request: HttpRequest) -> HttpResponse:
    """Send the user back to Seckill's page with a token. No other site may get one."""
    home = f"{settings.SECKILL_URL.rstrip('/')}/"
    page = request.GET.get("return_to", home)
    if not page.startswith(home):
        return HttpResponseBadRequest("return_to must be a page of Seckill.")
    claims = {"sub": str(request.user.pk), "aud": "seckill", "exp": int(time.time()) + 3600}
    token = jwt.encode(claims, settings.SECKILL_JWT_SECRET)
    return HttpResponseRedirect(f"{urldefrag(page).url}#token={token}")
