import pytest

from made_up import copy
from servers import run


@pytest.mark.parametrize("command", [["verdict", "list"], ["held-mail"]], ids=" ".join)
def test_verdicts_and_held_mail_are_listed_for_a_period(service, command):
    batch = service.submit(copy(1, 0))["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    service.submit(copy(1, 0), queue_id="Q1")
    token = service.headers["Authorization"].removeprefix("Bearer ")
    shown = [
        run(*command, option, "1h", url=str(service.base_url), admin_token=token)
        for option in ("--since", "--until")
    ]
    assert [(each.returncode, batch in each.stdout) for each in shown] == [(0, True), (0, False)]
