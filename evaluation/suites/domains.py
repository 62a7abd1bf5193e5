"""The words in which a suite speaks of a table: its noun, and the ways to state each fact."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...tools.sql.spellings import words_of


@dataclass(frozen=True)
class Wording:
    """Ways to state one column's value, which stands for `{}`, or with its article for `{a}`.

    Attributes:
        predicates: What follows the subject. The first is the template's.
        openers: Phrases that can start a sentence, before the subject.
        lower: Whether the value is a common word, written in lower case inside a sentence.
    """

    predicates: tuple[str, ...]
    openers: tuple[str, ...] = ()
    lower: bool = False


@dataclass(frozen=True)
class Domain:
    """A kind of entity, with wordings for the columns that such tables usually have."""

    noun: str
    plural: str
    pronouns: tuple[str, ...]
    wordings: Mapping[str, Wording] = field(default_factory=dict)

    def wording(self, column: str) -> Wording:
        """The column's own wording, or else one made from its name."""
        if known := self.wordings.get(words_of(column)):
            return known
        name = words_of(column).replace("{", "{{").replace("}", "}}")
        return Wording(
            (f"has the {name} {{}}", f"has {{}} as the {name}", f"is listed with {name} {{}}"),
            (f"With the {name} {{}}",),
        )


SOCCER = Domain(
    "soccer player",
    "soccer players",
    ("The player", "This footballer"),
    {
        "full name": Wording(("has the full name {}", "is known in full as {}"), ("Born {}",)),
        "club": Wording(
            ("plays for {}", "is under contract with {}", "is a member of the club {}"),
            ("Playing for {}",),
        ),
        "jersey number": Wording(
            ("wears jersey number {}", "has the uniform number {}", "wears the number {} shirt"),
            ("Wearing number {}",),
        ),
        "nationality": Wording(
            ("is from {}", "comes from {}", "is a national of {}"), ("A native of {}",)
        ),
        "league": Wording(
            ("competes in the {}", "plays league games in the {}", "appears in the {}"),
            ("Competing in the {}",),
        ),
        "preferred foot": Wording(
            ("prefers the {} foot", "is {}-footed", "favours the {} foot"), lower=True
        ),
    },
)

MOVIES = Domain(
    "movie",
    "movies",
    ("It", "The film"),
    {
        "director": Wording(
            ("was directed by {}", "is the work of director {}"), ("Directed by {}",)
        ),
        "length": Wording(
            ("runs for {} minutes", "is {} minutes long", "lasts {} minutes"),
            ("At {} minutes",),
        ),
        "actor": Wording(("stars {}", "features the actor {}"), ("Starring {}",)),
        "year": Wording(
            ("was released in {}", "came out in {}", "dates from {}"), ("Released in {}",)
        ),
        "genre": Wording(("has {} as its main genre", "belongs mainly to the {} genre")),
        "genres": Wording(("is listed under {}", "is tagged as {}"), ("Listed under {}",)),
        "rating": Wording(
            ("has a rating of {}", "is rated {}", "scores {} with viewers"), ("Rated {}",)
        ),
    },
)

PEOPLE = Domain(
    "person",
    "people",
    ("This person",),
    {
        "email": Wording(("has the email address {}", "receives email at {}")),
        "phone": Wording(("has the phone number {}", "takes calls on {}")),
        "job": Wording(("works as {a}", "is employed as {a}"), ("Employed as {a}",), lower=True),
        "address": Wording(("lives at {}", "has a home at {}"), ("Living at {}",)),
        "hobby": Wording(("enjoys {}", "has taken up {} as a hobby", "spends free time on {}")),
        "years of experience": Wording(
            ("has {} years of experience", "has been in the profession for {} years"),
            ("With {} years of experience",),
        ),
    },
)

GENERIC = Domain("entry", "entries", ("It", "This entry"))


def domain_of(columns: Sequence[str]) -> Domain:
    """The domain that has wordings for at least three of the columns, or the generic one."""
    labels = {words_of(column) for column in columns}
    best = max((SOCCER, MOVIES, PEOPLE), key=lambda domain: len(labels & set(domain.wordings)))
    return best if len(labels & set(best.wordings)) >= 3 else GENERIC
