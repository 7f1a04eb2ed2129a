import json
import re

from made_up import note
from servers import run


def as_(token):
    return {"Authorization": f"Bearer {token}"}


def test_on_loopback_foreign_hosts_and_origins_are_refused(serve):
    service = serve(allowed_hosts="proxy.example")
    own = f"127.0.0.1:{service.port}"
    expected = [
        ({"Host": "localhost:8425"}, 200),
        ({"Host": "[::1]:8425"}, 200),
        ({"Host": "Proxy.example", "Origin": "https://proxy.example"}, 200),
        ({"Origin": f"http://{own}"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]
    found = [
        (each, service.post("/v1/mails", content=note(1), headers=each).status_code) for each, _ in expected
    ]
    assert found == expected


def test_on_any_other_address_the_service_does_not_start_without_a_token(tmp_path):
    done = run("serve", "--host", "0.0.0.0", cwd=tmp_path)
    assert (done.returncode, "needs a token" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


def test_each_route_needs_its_role(serve):
    service = serve(submit_token="submit-token", admin_token="admin-token")
    open_to_all = {"get /healthz", "get /readyz"}
    for_submitters = {"post /v1/mails", "post /v1/mails/bulk", "get /metrics"}
    routes = [
        (method, path) for path, each in service.read("/openapi.json")["paths"].items() for method in each
    ]
    assert len(routes) > len(open_to_all | for_submitters)
    for method, path in routes:
        tokens = ({}, as_("wrong-token"), as_("submit-token"), as_("admin-token"))
        statuses = [service.request(method, path, headers=each).status_code for each in tokens]
        route = f"{method} {path}"
        expected = [] if route in open_to_all else [401, 401] if route in for_submitters else [401, 401, 403]
        assert [each for each in statuses if each in (401, 403)] == statuses[: len(expected)] == expected, (
            route
        )


def test_a_token_can_be_limited_to_streams(serve):
    tokens = [{"token": f"token-of-{name}", "role": "admin", "streams": [name]} for name in "ab"]
    service = serve(streams="a,b", tokens=json.dumps(tokens))
    service.headers.update(as_("token-of-a"))
    answer = service.submit(note(1, To="x@example.net"), stream="a")
    service.headers.update(as_("token-of-b"))
    for path in (
        f"/v1/mails/{answer['mail_id']}",
        f"/v1/batches/{answer['batch_id']}",
        "/v1/batches?stream=a",
    ):
        assert service.get(path).status_code == 403
    assert service.post("/v1/mails?stream=a", content=note(2)).status_code == 403
    assert service.delete("/v1/mails?address=x@example.net").json() == {"erased": 0}
    assert set(re.findall(r'stream="(\w+)"', service.get("/metrics").text)) == {"b"}
