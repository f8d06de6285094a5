"""A real SMTP server on loopback, which keeps what it is sent.

with mail_server() as server, throwaway_stack(web=1, workers=1, **server.settings) as stack:
    ...  # The buyer's token needs an `email`.
    page.goto(link_in(server.wait_for_mail("ada@buyer.example")))
"""

import contextlib
import email
import email.policy
import logging
import re

from aiosmtpd.controller import Controller

from loadtests.shop import wait_for
from seckill.devstack.ports import free_port

logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd would log every address.


class MailServer:
    def __init__(self, port):
        self.port, self.messages = port, []
        self.refusals = {}  # Each of these recipients gets its answer, such as "450 Later".
        self.settings = {
            "EMAIL_URL": f"smtp://127.0.0.1:{port}",
            "SECKILL_MAIL_FROM": "sales@shop.example",
        }

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def mail_to(self, address):
        return [each for each in self.messages if each["To"] == address]

    def wait_for_mail(self, address):
        return wait_for(lambda: self.mail_to(address))[-1]


@contextlib.contextmanager
def mail_server(port=None, **options):
    """The options are aiosmtpd's."""
    server = MailServer(port or free_port())
    controller = Controller(server, "127.0.0.1", server.port, ready_timeout=30, **options)
    controller.start()
    try:
        yield server
    finally:
        controller.stop()


def link_in(message):
    return re.search(r"^https?://\S+", message.get_content(), re.MULTILINE)[0]
