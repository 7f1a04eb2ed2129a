import select
import socket

from servers import run, wait_for


def test_the_demo_is_lively_and_leaves_the_configured_store_and_webhook_alone(serve, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with socket.create_server(("127.0.0.1", 0)) as webhook:
        service = serve(
            "--demo",
            store=f"sqlite:///{tmp_path}/real.db",
            milter=f"unix:{tmp_path}/milter.sock",
            webhook_url=f"http://127.0.0.1:{webhook.getsockname()[1]}/",
            webhook_secret="webhook-secret",
        )
        overview = service.get("/").text
        assert "Your parcel" in overview
        assert "reception@campus.example" in overview
        assert len(service.read("/v1/verdicts")["items"]) == 4
        assert {each["kind"] for each in service.read("/v1/alerts")["items"]} == {"burst", "rule"}
        assert "recalled" in [each["event"] for each in service.read("/v1/audit")["items"]]
        assert service.get("/mails.csv").text.count("\n") > 300 + sum(
            each["size"] for each in service.read("/v1/batches")["items"]
        )

        before = service.read("/v1/batches", sort="time")
        wait_for(
            lambda: (
                service.read("/v1/batches", sort="time")["items"][0]["last_seen"]
                > before["items"][0]["last_seen"]
            )
        )
        assert select.select([webhook], [], [], 0)[0] == []
    assert list(scratch.iterdir())
    service.stop()
    assert [each.name for each in tmp_path.rglob("*") if each.suffix != ".log"] == ["scratch"]


def test_the_demo_takes_no_store(tmp_path):
    done = run("serve", "--demo", "--store", "sqlite:///real.db", cwd=tmp_path)
    assert (done.returncode, "throwaway store" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])
