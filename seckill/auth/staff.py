"""Tells operators from strangers who only pretend, before either is given a thread.

This decides only in which lane a request waits. Django still authenticates it in full.
"""

import re
from collections.abc import Mapping

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.utils import timezone
from rest_framework.authtoken.models import Token

Credential = str  # A credential is an operator's token, or the key of a session in the admin.
_TOKEN = re.compile(rb"^\s*token\s+([!-~]{1,40})\s*$", re.IGNORECASE)
_SESSION = re.compile(rb"(?:^|[; ])sessionid=([a-z0-9]{8,40})")


def staff_credential(path: str, headers: Mapping[bytes, bytes]) -> Credential | None:
    found = None
    if path.startswith("/api/v1/operator/"):
        found = _TOKEN.search(headers.get(b"authorization", b""))
    elif path.startswith("/admin/"):
        found = _SESSION.search(headers.get(b"cookie", b""))
    return found[1].decode() if found else None


def find_staff(credentials: list[Credential]) -> list[str | None]:
    """Returns each credential's user ID, or None. A whole batch costs only two queries."""
    tokens = Token.objects.filter(key__any=credentials, user__is_active=True)
    sessions = Session.objects.filter(session_key__any=credentials, expire_date__gt=timezone.now())
    users: dict[str, str | None] = {token.key: str(token.user_id) for token in tokens}
    users |= {session.session_key: session.get_decoded().get(SESSION_KEY) for session in sessions}
    return [users.get(credential) for credential in credentials]
