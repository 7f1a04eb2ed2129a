import json
import subprocess
import sys
from html.parser import HTMLParser
from itertools import combinations

import pytest
from typer.testing import CliRunner

from made_up import copy, mail, note
from mailflock.cli.learning.report.chart import chart_of
from mailflock.cli.main import app
from mailflock.engine.clustering.accuracy import Accuracy
from mailflock.errors import InputError
from servers import run

EVALUATE = ["evaluate", "--mails", "mail", "--labels", "labels.csv"]


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *flags: CliRunner().invoke(app, [*EVALUATE, *flags], catch_exceptions=False).stdout


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], {}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        for name, value in attributes:
            self.attributes.setdefault(name, []).append(value)

    def handle_data(self, data):
        self.text += data


def test_the_table_and_the_json_give_the_same_figures(easy, evaluate):
    figures = json.loads(evaluate("--format", "json", "--strictness", "100"))
    assert (figures["mails"], figures["caught"], figures["b3_recall"]) == (24, 0, pytest.approx(9 / 24))
    rows = [line.split() for line in evaluate("--strictness", "100").splitlines()[2:]]
    assert len(rows) == 10
    for name, value, *_ in rows:
        assert float(value.rstrip("%")) == pytest.approx(figures[name], abs=1e-4)


def test_a_folder_of_batches_needs_no_other_flag(tmp_path):
    (tmp_path / "offers").mkdir()
    for name, raw in {"offers/1": copy("x", 1), "offers/2": copy("x", 2), "3": note(3)}.items():
        (tmp_path / name).write_bytes(raw)
    figures = json.loads(run("evaluate", "--labels", tmp_path, "--format", "json").stdout)
    assert (figures["repeats"], figures["personal"], figures["b3_f1"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--linkage single", "--linkage needs --decoder hac"),
        ("--alpha 1", "--alpha needs --decoder hac"),
        ("--decoder hac --linkage single --alpha 1", "--alpha needs --linkage exponential"),
        ("--decoder hac --alpha nan", "alpha must be a number"),
        ("--strictness nan", "bad setting strictness"),
        ("--report no/report.html", "cannot write the report"),
        ("--report labels.csv", "the ending .html"),
        ("--model labels.csv", "not a usable model"),
        ("--labels none.csv", "cannot read the labels none.csv"),
        ("", "labels.csv, row 3.*not a mail"),
    ],
)
def test_what_cannot_work_says_why(label, evaluate, flags, cause):
    label([(note(1), "a"), (b"just some words", "b")])
    with pytest.raises(InputError, match=cause):
        evaluate(*flags.split())


@pytest.mark.parametrize(
    ("hidden", "arguments", "said"),
    [
        ("", [*EVALUATE, "--decoder", "hac", "--report", "report.html"], "Wrote report.html"),
        (
            "",
            [*EVALUATE, "--decoder", "lp"],
            'needs SciPy: in a clone of mailflock, run pip install ".[train]"',
        ),
        ("jinja2=None", ["scan", "mail"], "24 mails"),
    ],
)
def test_only_the_lp_decoder_needs_the_train_extra(easy, tmp_path, hidden, arguments, said):
    code = f"import sys; sys.modules.update(scipy=None, cvxpy=None, matplotlib=None, {hidden})\n"
    code += "from mailflock.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert said in done.stderr
    assert "Traceback" not in done.stderr


def test_strictness_moves_a_scan_and_the_service(easy, tmp_path, service, serve):
    assert "0 in 0 batches" in run("scan", tmp_path / "mail", "--strictness", "100").stderr
    services = [service, serve("--store", "memory", "--strictness", "100")]
    usual, strict = ([each.submit(copy("x", number)) for number in (1, 2)][1] for each in services)
    assert (usual["new_batch"], strict["new_batch"]) == (False, True)
    assert strict["score"] == pytest.approx(usual["score"] - 100, abs=1e-3)


def test_the_report_shows_mistakes_as_text_and_loads_nothing(label, evaluate, by_subject, tmp_path):
    markup = "<script>alert(1)</script><img src=x>"
    joined = [(mail(f"{markup} \u202e\n> quoted words", Subject=markup), name) for name in ("<i>", "b")]
    labels = label([*joined, (mail("first", Subject="zzzz"), "x"), (mail("second", Subject="qqqq"), "x")])
    (tmp_path / "mail/deep").mkdir()
    (tmp_path / "mail/0.eml").rename(tmp_path / "mail/deep/0.eml")
    (tmp_path / "mail/deep").rename(tmp_path / 'mail/" onclick="x')
    evaluate(
        "--model", str(by_subject), "--decoder", "greedy", "--report", "report.html", "--strictness", "0.3"
    )
    page = Page(tmp_path / "report.html")
    assert (page.tags.count("article"), page.tags.count("svg"), page.text.count(markup)) == (2, 1, 4)
    assert not {"script", "img", "i", "link"} & set(page.tags)
    assert not {"src", "onclick"} & set(page.attributes)
    assert all(link.startswith("#") for link in page.attributes["href"])
    assert page.attributes["content"][0].startswith("default-src 'none'")
    assert labels[1].path in page.attributes["title"]
    assert all(
        each in page.text for each in ("+1.70", "−2.30", "second", "a@example.org", "strictness\xa00.3")
    )
    assert not any(each in page.text for each in ("\u202e", "quoted words", "url("))


@pytest.mark.parametrize(("setting", "shown"), [("keep_text", []), ("keep_excerpts", ["offers@", "Sale"])])
def test_a_report_quotes_nothing_that_may_not_be_kept(label, evaluate, tmp_path, monkeypatch, setting, shown):
    label([(copy(1, number, Subject="Sale"), str(number)) for number in range(2)])
    monkeypatch.setenv(f"MAILFLOCK_{setting.upper()}", "false")
    evaluate("--report", "report.html")
    page = Page(tmp_path / "report.html")
    assert page.tags.count("article") == 1
    assert [each for each in ("offers@", "Sale", "Dear") if each in page.text] == shown


def test_a_report_on_one_mail_says_that_there_is_nothing_to_show(label, evaluate, tmp_path):
    label([(note(1), "a")])
    assert "n/a" in evaluate("--report", "report.html")
    assert "no curve to draw" in Page(tmp_path / "report.html").text


def test_the_chart_labels_equal_points_together_and_lets_no_labels_overlap():
    shares = {-2: (1, 0.2), -1: (0.99, 0.011), -0.5: (0.985, 0.01), 0: (0.9, 0), 1: (0.9, 0), 2: (0.9, 0)}
    chart = chart_of({at: Accuracy(1, 1, 1, 1, 1, *each, 1, 1) for at, each in shares.items()}, current=1)
    points = {each.text: each for each in chart.points}
    assert set(points) == {"−2", "−1", "−0.5", "0 to 2"}
    assert (points["−2"].x, "20%") in chart.x_ticks
    assert (points["0 to 2"].y, "90%") in chart.y_ticks
    assert [text for text, each in points.items() if each.current] == ["0 to 2"]
    assert not any(a.label.meets(b.label) for a, b in combinations(chart.points, 2))
