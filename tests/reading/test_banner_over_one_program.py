import mailflock
from made_up import mail, words


def test_a_banner_is_learned_though_everyone_has_the_same_mail_program(tmp_path):
    paths = [tmp_path / f"{number}.eml" for number in range(30)]
    for at, path in enumerate(paths):
        sender, text = words(f"sender {at}", 1), f"{words('banner', 60)}\n\n{words(f'note {at}', 16)}"
        path.write_bytes(mail(text, From=f"{sender}@{sender}.example", Subject=words(f"subject {at}", 3)))
    assert len({each.batch for each in list(mailflock.scan(paths))[20:]}) == 10
