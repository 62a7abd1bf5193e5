import pytest

from tabthink import InputError
from tabthink.store.files.manifest import Format

WORDS = Format("word", lambda text: text + "b", lambda text: text + "c")


@pytest.mark.parametrize(("stored", "number"), [("a", 1), ("ab", 2), ("abc", 3)])
def test_only_the_migrations_after_a_format_run_and_in_order(stored, number):
    assert WORDS.migrated(stored, number, "a.json") == "abc"


@pytest.mark.parametrize("number", [4, 0, "2", None, True])
def test_an_unknown_format_is_refused(number):
    with pytest.raises(InputError, match=r"a\.json .* reads up to format 3\. Upgrade"):
        WORDS.migrated("a", number, "a.json")
