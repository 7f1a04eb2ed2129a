"""The kernel gives what the plain reference does. tests/hostile holds them together on damaged input too."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

from made_up import copy, fingerprint, mail, note
from mailflock import kernel
from mailflock.engine.features import pair_features
from mailflock.features.models.files import load_model
from mailflock.kernel import native
from mailflock.reading.reading import read
from reference import same


def test_on_the_made_up_cases():
    mails = [each.read_bytes() for each in sorted(Path(__file__).with_name("cases").glob("*/0[12].eml"))]
    read_mails, choices = same.check_stream(mails)
    assert (read_mails, choices > 50) == (len(mails), True)


def test_on_some_mails_of_each_real_stream(corpus):
    for listed in sorted((corpus / "lists").glob("*.txt")):
        mails = [Path(each).read_bytes() for each in listed.read_text().splitlines()[:25]]
        assert same.check_stream(mails)[0] == len(mails)


def test_on_words_of_every_length_that_the_hash_tells_apart():
    same.check_reading(read(mail(" ".join("abcdefg"[size % 7] * size for size in range(1, 140))), 10**6))


def test_all_that_the_kernel_takes_from_python_is_there():
    source = "".join(each.read_text() for each in Path(kernel.__file__).parent.glob("*.c"))
    names = set(re.findall(r"(?:PYTHON|CONSTANT|SIGNS)\(\s*(\w+\.[\w.]+),\s+(\w+)\s*\)", source))
    names |= {("reading.limits", each) for each in re.findall(r"LIMIT\((MAX\w+)\)", source)}
    missing = {
        each for each in names if not hasattr(importlib.import_module(f"mailflock.{each[0]}"), each[1])
    }
    # These two are a macro's parameters.
    assert (len(names) > 50, missing) == (True, {("reading.limits", "name"), ("reading.layout", "names")})


def test_what_has_a_wrong_size_or_type_is_refused():
    model, whole = load_model(None), fingerprint(note(1))
    with pytest.raises(ValueError, match="a fingerprint has not the size"):
        model.scores(whole, [whole._replace(views=whole.views[:-1])])
    with pytest.raises(ValueError, match="an array has not the size"):
        pair_features(whole, [fingerprint(copy(1, 1))], np.ones(5, np.float32))
    with pytest.raises(TypeError):
        native.has_letters(b"bytes")
    with pytest.raises(TypeError, match="number of arguments"):
        native.read()
