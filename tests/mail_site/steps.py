"""What senders and the postmaster do at the site."""

from made_up import copy
from mail_site.dovecot import USERS
from mail_site.ports import BOTH_MILTERS
from milter import smtp
from servers import wait_for

CAMPAIGN, NEWSLETTER, RECEIPTS = 1, 2, 3


def send(raw, user, port=BOTH_MILTERS, **xclient):
    return smtp.offer(raw, port, "sender@example.com", [user], **xclient)


def deliver(site, raw, user, port=BOTH_MILTERS):
    queue_id = smtp.queued(send(raw, user, port))
    return wait_for(
        lambda: next((each for each in site.dovecot.mails(user) if queue_id.encode() in each), None)
    )


def record(site, reply):
    (found,) = site.service.read("/v1/mails", q=smtp.queued(reply))["items"]
    return found


def held_batch(site, template=CAMPAIGN, action="hold"):
    """Delivered to three users, and then given a verdict."""
    batch = [smtp.batch_header(deliver(site, copy(template, at), USERS[at]))["batch"] for at in range(3)][-1]
    site.service.put(f"/v1/batches/{batch}/verdict", json={"action": action}).raise_for_status()
    return batch
