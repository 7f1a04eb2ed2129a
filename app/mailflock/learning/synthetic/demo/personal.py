"""Notes between people. Each sentence is put together anew, so that no two notes share a template."""

from random import Random

from mailflock.learning.synthetic.demo.campaigns import filled
from mailflock.learning.synthetic.mailer import Draft
from mailflock.learning.synthetic.people import as_reply

_THINGS = (
    "budget agenda contract roof ladder printer minutes rota quote sample brochure lease survey poster van"
    " timetable boiler keys menu draft catalogue permit banner projector estimate fence piano tickets kiln"
    " greenhouse photos slides recipe tent map trailer lighting carpet shelves website logo grant thesis"
    " bicycle costume scaffold freezer archive microscope seedlings canoe script playlist awning ledger"
)
_KINDS = (
    "new old revised spare second missing signed borrowed final broken spring autumn blue small heavy shared"
    " cheaper rough printed upstairs wooden longer earlier outdoor rented damaged corrected extra yearly"
)
_DEEDS = (
    "check collect move sign measure return copy order cancel repaint borrow mend label weigh send store"
    " review shorten replace photograph insure clean deliver discuss test pack translate sell unlock sort"
)
_PEOPLE = (
    "landlord plumber committee auditor neighbour printer driver caretaker choir supplier architect tutor"
    " council treasurer electrician apprentice caterer vet referee editor surveyor coach florist"
)
_SENTENCES = (
    "{Could|Can|Would} you <deed> the <kind> <thing> {before|by|on|after} {day}?",
    "{Our|Their|My} <person> {wants|offered|forgot|promised|refuses|hopes} to <deed> a <kind> <thing>.",
    "{I|We} {might|should|cannot|will} <deed> {your|this} <thing> {tonight|tomorrow|soon|later|first}.",
    "{Sadly|Luckily|Apparently|Oddly}, {her|his} <thing> turned up {behind|near|under} some <kind> <thing>.",
    "{Ask|Remind|Tell|Get} your <person> to <deed> it, {then|or|and} <deed> {any|every} <kind> <thing>.",
    "{Why|When|Where|How} did {they|she|he} <deed> that <thing>?",
    "<kind> <thing> {looks|seems|sounds|feels} {fine|wrong|risky|lovely|pricey|useless|perfect}.",
    "{No|Little|Some} {news|word|luck|progress} from <person> or <person> {yet|today|so far|lately}.",
    "{Please|Do not|Let us|Maybe} <deed> {both|either|another|each} <thing> {without|with|for} me.",
    "{Nobody|Somebody|Everyone} {likes|needs|remembers|mentioned|wanted} {their|our} <kind> <thing>.",
    "If <person> {agrees|calls|objects|pays|arrives}, <deed> <thing> and <thing> {together|instead|anyway}.",
    "{Thanks|Sorry|Well done} about {last|this} {week|month|term}'s <thing>.",
)
_SUBJECTS = (
    "<kind> <thing>",
    "<thing> for the <person>",
    "<deed> the <thing> on {day}?",
    "<thing> and <thing>",
)
_REPLY_SHARE = 0.75
_WORDS = {"<thing>": _THINGS, "<kind>": _KINDS, "<deed>": _DEEDS, "<person>": _PEOPLE}


def note(chance: Random, domain: str) -> Draft:
    sentences = [_worded(chance, each) for each in chance.sample(_SENTENCES, chance.randint(3, 6))]
    cut = chance.randrange(1, len(sentences))
    paragraphs = [" ".join(sentences[:cut]), " ".join(sentences[cut:])]
    draft = Draft(filled(chance, f"{{desk}}@{domain}"), _worded(chance, chance.choice(_SUBJECTS)), paragraphs)
    return as_reply(chance, draft) if chance.random() < _REPLY_SHARE else draft


def _worded(chance: Random, pattern: str) -> str:
    for slot, words in _WORDS.items():
        pattern = pattern.replace(slot, "{" + words.replace(" ", "|") + "}")
    text = filled(chance, pattern)
    return text[0].upper() + text[1:]
