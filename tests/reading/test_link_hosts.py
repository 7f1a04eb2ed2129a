from mailflock.reading.limits import MAX_DETECTED_NAMES
from mailflock.reading.link_hosts import hosts_in

ENDING = "bare.example/offer https://scheme.example/ www.plain.example"


def test_all_kinds_of_link_are_found_after_thousands_of_others():
    hosts = hosts_in([], ["one.example/a " * (MAX_DETECTED_NAMES - 10) + ENDING])
    assert set(hosts) == {"one.example", "bare.example", "scheme.example", "www.plain.example"}


def test_past_the_limit_only_bare_names_are_missed_and_none_is_cut_in_two():
    hosts = hosts_in([], ["one.example.co.uk " * (MAX_DETECTED_NAMES + 10) + ENDING])
    assert set(hosts) == {"one.example.co.uk", "scheme.example", "www.plain.example"}
