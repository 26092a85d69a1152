import pytest

from earmark.language.reader import Line
from earmark.language.secrets import MARKERS, Masker, is_masking_of

MASKED = {
    "It's 4111 1111 1111 1111, thanks.": "It's [card number], thanks.",
    "use 5555-5555-5555-4444 please": "use [card number] please",
    "my pin is four nine double two and i'm in leeds": "my pin is [PIN] and i'm in leeds",
    "4921 is my PIN.": "[PIN] is my PIN.",
    "The CVV is 737.": "The CVV is [security code].",
    "My password is Tulips4Mom. Can you reset it?": "My password is [password]. Can you reset it?",
    "the password is b r a e s i d e seven seven": "the password is [password]",
    "the verification code is 482 907": "the verification code is [one-time code]",
    "It's 471-62-0938.": "It's [national id].",
    "Mine is JK 48 21 07 C.": "Mine is [national id].",
    "It's 6011 4402, hold on.": "It's [one-time code], hold on.",
    "PIN 4921, order number 55512.": "PIN [PIN], order number 55512.",
    "the otp is double three nine one please": "the otp is [one-time code] please",
    "my voicemail pin is double oh seven three": "my voicemail pin is [PIN]",
    "the pin is three eight no wait eight three five two": "the pin is [PIN] no wait [PIN]",
    "my social is five three oh dash one eight dash double four six two": (
        "my social is [national id]"
    ),
    "the gate code is five five nine oh star": "the gate code is [PIN]",
    "my n i number is j t five five oh two one nine a": "my n i number is [national id]",
    "the side door's oh nine oh nine": "the side door's [PIN]",
    "the passphrase is correct otter lamp river": "the passphrase is [password]",
    "password is priya at the rate one two three": "password is [password]",
}
KEPT = [
    "My order number is 4111 1111 1111 1111.",
    "The booking reference is K7Q2ZP.",
    "my phone number is oh seven seven double oh nine hundred one two three",
    "It's 07700 900123.",
    "five five five, two one two, eight eight four one",
    "My postcode is LS6 2QT.",
    "Use the card ending 4417.",
    "I forgot my password and my PIN.",
    "Put 250 dollars on my card.",
    "I was born in nineteen eighty four.",
    "the alarm goes off at six thirty every morning",
    "is it safe to take four hundred of ibuprofen with it",
    "my sort code is twenty forty five eleven",
    "the password is wrong apparently",
    "my password manager is called bitwarden",
    "set an alarm for seven fifteen",
    "My course code is 1010.",
    "I work in security 2019 was when I started",
    "Your password needs eight characters and one number.",
]


@pytest.fixture(scope="module")
def masker():
    return Masker(MARKERS)


def call(masker, *turns):
    said = []
    for turn in turns:
        role = "assistant" if turn.startswith("A: ") else "user"
        said.append(Line(role, masker.mask(Line(role, turn.removeprefix("A: ")), said)))
    return [line.text for line in said]


@pytest.mark.parametrize(("text", "masked"), [*MASKED.items(), *((t, t) for t in KEPT)])
def test_a_secret_becomes_its_marker_and_all_else_stays(masker, text, masked):
    assert call(masker, text) == call(masker, masked) == [masked]
    assert is_masking_of(masked, text)


def test_pieces_and_the_read_back_are_masked_until_another_number_is_asked_for(masker):
    assert call(
        masker,
        "A: What's your card number?",
        "four five six four seven one two zero",
        "A: Go on.",
        "three three nine eight five five one seven",
        "A: That's 4564 7120 3398 5517.",
        "A: And your phone number?",
        "555 867 5309",
    )[1:] == [
        "[card number]",
        "Go on.",
        "[card number]",
        "That's [card number].",
        "And your phone number?",
        "555 867 5309",
    ]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (
            "What's the best number to reach you on?",
            "five five five two one two eight eight four one",
        ),
        ("Can I text you the link?", "sure, send it to 415-555-0134"),
        ("Can I take your card number?", "first, call me back on 07700 900123 if we get cut off"),
        ("Which gate?", "B 214"),
    ],
)
def test_a_harmless_number_stays_though_the_talk_hints_at_a_secret(masker, question, answer):
    assert call(masker, f"A: {question}", answer)[1] == answer


@pytest.mark.parametrize(
    ("question", "answer", "masked"),
    [
        ("Read me the code.", "b for bravo six four t for tango nine one", "[one-time code]"),
        ("What's your memorable word?", "scarborough", "[password]"),
        ("Your PIN and your postcode?", "four four eight two", "[PIN]"),
    ],
)
def test_an_answer_is_masked_whole_and_known_when_resent(masker, question, answer, masked):
    assert call(masker, f"A: {question}", answer)[1] == masked
    assert is_masking_of(masked, answer)


def test_only_the_listed_kinds_are_masked():
    text = "The card number is 4111 1111 1111 1111 and the PIN is 4921."
    assert call(Masker(["pin"]), text) == [text.replace("4921", "[PIN]")]
    assert call(Masker([]), text) == [text]


def test_other_words_are_not_what_a_marker_stood_for():
    assert not is_masking_of("[PIN]", "I have two cats")
    assert not is_masking_of("[password]", "I have two cats")
    assert not is_masking_of("my pin is [PIN]", "my pin is 4921 and I have two cats")
