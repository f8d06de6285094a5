import ssl

import pytest
from aiosmtpd.smtp import AuthResult

from config.environment import mail_sender, smtp_server
from loadtests.certificates import self_signed
from seckill.preflight import services
from tests.mail import mail_server


@pytest.mark.parametrize(
    "url",
    [
        "mail.example",
        "https://mail.example",
        "consolemail://",
        "smtp://",
        "smtp://user:secret@mail.example",
        "smtp+tls://user:secret/1@mail.example",
        "smtp+tls://user:secreté@mail.example",
        "smtp+tls://user@mail.example",
        "smtps://user:secret@mail.example:465",
        "smtp://mail.example?EMAIL_USE_TLS=False",
    ],
)
def test_a_url_that_cannot_work_safely_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match=r"smtp|password") as refusal:
        smtp_server(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("text", ["Shop", "a@b.example, c@d.example", "Shop\n<a@b.example>"])
def test_a_sender_is_one_address(text):
    with pytest.raises(ValueError, match="Write it as"):
        mail_sender(text)
    assert mail_sender("小店 <a@b.example>")


# aiosmtpd warns of its own use of `login_data`.
@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize(("scheme", "option"), [("tls", "tls_context"), ("ssl", "ssl_context")])
def test_the_certificate_and_the_password_are_checked(
    scheme, option, settings, tmp_path, monkeypatch
):
    certificate = self_signed(tmp_path / "mail.pem", "127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    def authenticator(*call):
        return AuthResult(success=tuple(call[-1]) == (b"a@b", b"p+/1"), handled=False)

    def faults(password):
        settings.EMAIL_URL = smtp_server(f"smtp+{scheme}://a@b:{password}@127.0.0.1:{server.port}")
        return "".join(each.cause for each in services.check())

    options = {option: context, "authenticator": authenticator, "auth_require_tls": False}
    with mail_server(**options) as server:
        assert "CERTIFICATE_VERIFY_FAILED" in faults("p+%2F1")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "SMTPAuthenticationError" in faults("wrong")
        assert faults("p+%2F1") == ""
