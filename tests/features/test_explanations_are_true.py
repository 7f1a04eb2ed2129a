"""Each sentence of each explanation in a stream, checked against the two mails themselves."""

import math
import re
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.corpus import Corpus
from made_up import copy, mail, note, picture
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.explanations.membership import explain
from mailflock.reading.attachments.pictures import picture_of
from mailflock.reading.layout import SKETCHES
from mailflock.reading.links import registered_domain
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.reading import Reading
from mailflock.reading.views import PATCH_SUBJECT
from mailflock.settings import Settings
from reference import tokens
from reference.same import remainder_with_files

# The view that each part's samples are said to be of.
VIEWS = {
    "Wording": {
        "words": "words",
        "runs of letters": "letters",
        "opening phrases": "opening",
        "closing phrases": "closing",
    },
    "Subject": {"runs of letters": "subject"},
    "Line layout": {"runs of line shapes": "layout"},
    "HTML structure": {"runs of tags": "tags", "tags as written": "styles"},
    "Headers": {"pairs of names": "header_order", "forms": "header_shapes"},
    "MIME structure": {"parts": "mime_tree", "headers of parts": "mime_tree.heads"},
    "Link domains": {"domains": "link_domains"},
    "Form of the links": {"shapes": "link_shapes", "path words": "link_paths"},
    "Attached files": {"checksums of files": "attachments"},
    "Text of the attachments": {"pairs of words": "enclosed"},
    "Form of the attachments": {"traits of names and formats": "file_shapes"},
}
SIZES = (
    *(
        "number of words",
        "number of lines",
        "number of HTML tags",
        "number of links",
        "length of the subject",
    ),
    *("number of files", "number of inline pictures", "picture's width", "picture's height"),
    *("picture's file size", "brand"),
)
GRAMS = {view.name: view for view in SKETCHES}
# Of so many counts of samples, one in a million may be this far off by chance.
UNLIKELY = 1e-6


class Facts(NamedTuple):
    """What a mail really has, without any sketch or checksum."""

    raw: bytes
    mail: object
    content: object
    tokens: dict
    sizes: dict

    def all_of(self, name):
        return set(tokens.runs_of(GRAMS[name], self.tokens[name]))

    def value(self, part):
        head = self.mail.head()
        return {
            "Subject": self.mail.subject,
            "Sender's address": head.sender,
            "Sender's domain": registered_domain(head.sender.rpartition("@")[2]),
            "Sender's name": head.sender_name,
            "Thread": self.tokens["thread"],
        }[part]

    def largest_picture(self):
        pictures = [each.content for each in self.mail.attachments if picture_of(each.content).width]
        return (
            np.frombuffer(picture_of(max(pictures, key=len)).thumbnail, np.uint8).astype(int)
            if pictures
            else None
        )


@pytest.fixture
def facts_by_views(monkeypatch):
    """Notes all that went into each fingerprint that is made."""
    noted, real = {}, Reading._read

    def read(reading, left_out):
        found, parsed, files = real(reading, left_out), reading._mail, reading._files
        content = remainder_with_files(parsed, reading._body, files, left_out).content
        views = tokens.tokens_of(parsed, content, files)
        sizes = tokens.sizes_of(parsed, content, files.largest_picture(content.attachments), views)
        facts = {"content": content, "tokens": views, "sizes": dict(zip(SIZES, sizes.values(), strict=True))}
        noted[reading.body_digest, found[0].fingerprint.views] = facts
        return found

    monkeypatch.setattr(Reading, "_read", read)
    return noted


@cache
def is_a_fair_sample(shared, of, both, either):
    """Says whether `of` samples from all that either mail has could have so many that both have."""
    if of > either:
        return False
    chances = [
        math.comb(both, n) * math.comb(either - both, of - n) / math.comb(either, of) for n in range(of + 1)
    ]
    # Two different samples agree once in 255 times.
    by_chance = sum(math.comb(of - n, shared - n) / 255 ** (shared - n) * chances[n] for n in range(shared))
    return min(sum(chances[shared:]) + by_chance, sum(chances[: shared + 1])) > UNLIKELY


def is_true(part, said, a, b):
    if found := re.fullmatch(r"(\d+) of (\d+) sampled (.+) agree", said):
        shared, of, (first, second) = (
            int(found[1]),
            int(found[2]),
            (each.all_of(VIEWS[part][found[3]]) for each in (a, b)),
        )
        return is_a_fair_sample(shared, of, len(first & second), len(first | second))
    if found := re.fullmatch(r"both link to (.+?)(?: and more)?", said):
        texts = [
            repr(
                (
                    each.mail.plain,
                    each.mail.html,
                    each.mail.rest,
                    each.content.links,
                    each.content.text,
                    each.content.enclosed,
                )
            ).lower()
            for each in (a, b)
        ]
        return all(domain in text for domain in found[1].split(", ") for text in texts)
    if found := re.fullmatch(r"similar in (.+)", said):
        return all(
            1 / 1.5 <= (a.sizes[name] + 1) / (b.sizes[name] + 1) <= 1.5 for name in found[1].split(", ")
        )
    if found := re.fullmatch(r"the largest differ by (\d+)% in light and dark areas", said):
        maps = a.largest_picture(), b.largest_picture()
        return math.isclose(np.abs(maps[0] - maps[1]).mean() / 2.55, int(found[1]), abs_tol=0.51)
    if found := re.fullmatch(r"two such mails with nothing in common(?: \((.+)\))?", said):
        kinds = {
            "in a thread": lambda each: each.content.in_thread,
            "quoting": lambda each: each.content.quotes,
            "from a list": lambda each: "list-post" in each.mail.headers,
            "a patch": lambda each: bool(PATCH_SUBJECT.search(each.mail.subject)),
        }
        counts = {name: has(a) + has(b) for name, has in kinds.items()}
        return (found[1] or "") == ", ".join(
            f"{['one', 'both'][count - 1]} {name}" for name, count in counts.items() if count
        )
    files = [{sha256(each.content).digest() for each in mail.mail.attachments} for mail in (a, b)]
    checks = {
        "the same": lambda: a.value(part) == b.value(part),
        "different": lambda: a.value(part) != b.value(part),
        "different, but with the same checksum": lambda: a.value(part) != b.value(part),
        "the same checksum": lambda: part == "Thread" or not (a.value(part) and b.value(part)),
        "the same as far as it is shown": lambda: a.mail.masked_subject[:120] == b.mail.masked_subject[:120],
        "none in common": lambda: a.all_of("link_domains").isdisjoint(b.all_of("link_domains")),
        "both have the same file": lambda: bool(files[0] & files[1]),
        "not similar": lambda: all(
            a.sizes[name] != size or not size for name, size in b.sizes.items() if name != "brand"
        ),
        "each has its sender's domain in its text or its sender's name": lambda: (
            a.sizes["brand"] and b.sizes["brand"]
        ),
        "the same text apart from links and quotes, or nothing but the same files": lambda: (
            (a.content.only_files and a.content.only_files == b.content.only_files)
            or (a.content.whole_text or a.content.text) == (b.content.whole_text or b.content.text)
        ),
        "the checksums of these two different mails agree in part": lambda: a.raw != b.raw,
    }
    return checks[said]()


def untrue_in(raws, facts_by_views):
    """Returns the sentences that are not so, and how many were checked."""
    untrue, checked, facts = [], 0, {}
    with Detector(Settings(store="memory")) as detector:
        stream = detector.stream("default")
        for raw in raws:
            (member,) = stream.mails([stored_id(mail_id := detector.submit(raw).mail_id)])
            noted = facts_by_views[member.body_digest, member.fingerprint.views]
            facts[mail_id] = own = Facts(raw, parse_mail(raw), **noted)
            found = explain(member, stream, detector.model)
            for comparison in filter(None, (found.batch, found.runner_up)):
                other = facts[comparison.mail_id]
                for each in comparison.evidence:
                    for said in each.finding.split("; "):
                        checked += 1
                        untrue += [(each.part, said, own.mail.subject, other.mail.subject)] * (
                            not is_true(each.part, said, own, other)
                        )
            named = found.summary.partition("evidence: ")[2].rstrip(".").lower().split(", ")
            for part in (
                each.part
                for each in (found.batch.evidence if found.batch else ())
                if each.part.lower() in named
            ):
                other = facts[found.batch.mail_id]
                untrue += [(part, found.summary)] * (not has_in_common(part, own, other))
    return untrue, checked


def has_in_common(part, a, b):
    if part in VIEWS:
        return any(a.all_of(view) & b.all_of(view) for view in VIEWS[part].values()) or (
            part == "Subject" and a.value(part) == b.value(part)
        )
    return part in ("Picture", "Exact copy") or a.value(part) == b.value(part)


def test_in_made_up_mail(facts_by_views):
    pictures = [mail("See", attachment=picture(1, noise), Subject=f"Photo {noise}") for noise in range(3)]
    raws = [*(copy(at % 3, at) for at in range(12)), *map(note, range(8)), *pictures, copy(0, 0)]
    untrue, checked = untrue_in(raws, facts_by_views)
    assert (untrue, checked > 100) == ([], True)


def test_in_a_whole_stream_of_real_mail(corpus, facts_by_views):
    untrue, checked = untrue_in(Corpus(corpus).mails("dev-list-2022"), facts_by_views)
    assert (untrue, checked > 5000) == ([], True)
