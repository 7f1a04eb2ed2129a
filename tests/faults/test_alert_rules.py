import re
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from made_up import note
from servers import free_port, wait_for

RULES = Path(__file__).parents[2] / "deploy/prometheus-alerts.yml"


def test_the_alert_rules_name_only_metrics_and_labels_that_exist(serve):
    # Nothing listens there, so the one alert gives the webhook's counter its series.
    webhook = {"webhook_url": f"http://127.0.0.1:{free_port()}/", "webhook_secret": "not-a-secret"}
    service = serve(milter=f"127.0.0.1:{free_port()}", alert_recipients=1, **webhook)
    service.submit(note(1), user="someone")
    wait_for(lambda: "the webhook did not take" in service.log)
    families = text_string_to_metric_families(service.get("/metrics").text)
    series = [(sample.name, sample.labels) for family in families for sample in family.samples]

    expressions = [
        rule["expr"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    named = re.findall(r'(mailflock_\w+)(?:{(\w+)(!?)="(\w+)"})?', " ".join(expressions))
    assert named
    for metric, label, negated, value in named:
        found = [labels for name, labels in series if name == metric]
        assert found, metric
        assert not label or any((each[label] == value) != bool(negated) for each in found), (metric, value)
