"""The one error that users are meant to read."""

from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. Its text names the file, the place and the mend, in a line or two."""


def missing_extra(extra: str, user: str) -> UserError:
    return UserError(f"{user} needs the [{extra}] extra; in the checkout, run: pip install '.[{extra}]'")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else all of them."""
    from difflib import get_close_matches

    names = list(choices)
    nearest = get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
