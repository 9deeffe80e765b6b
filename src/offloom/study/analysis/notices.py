"""What every reader of a study is told: how much was reused, and what its plans warned of."""

import logging
from collections.abc import Collection, Iterable, Mapping

_MOST_NAMED = 12
_MOST_NOTICES = 5
"""For one method. A notice may hold a case's own numbers, so there could be one for each."""
_MORE_NOTICES = "Its plans carried other notices too; `offloom plan` shows all of one instance's."


def first_notices(notices: Iterable[str]) -> list[str]:
    """The first few notices, each once, with a last one that says if there were more."""
    distinct = list(dict.fromkeys(notices))
    return distinct[:_MOST_NOTICES] + [_MORE_NOTICES] * (len(distinct) > _MOST_NOTICES)


def reuse_sentences(reused: Mapping[str, int], rows: int, resumed: Collection[str]) -> list[str]:
    """`reused` counts each method's kept results. Those of `resumed` were taken on request."""
    if not reused:
        return []
    counts = _listed([f"{name} {count:,}" for name, count in reused.items()])
    sentences = [
        f"Reused {sum(reused.values()):,} of {rows:,} results, with their decision times, from "
        f"cases finished before ({counts}). --fresh plays them again."
    ]
    if resumed:
        sentences.append(
            f"Resumed as asked: {_listed(list(resumed))}. offloom cannot tell whether your "
            "functions, what they read or the machine's speed have changed since."
        )
    return sentences


def plan_sentences(notices: Mapping[str, Iterable[str]]) -> list[str]:
    """Each notice once, after the names of the methods whose plans carried it."""
    methods: dict[str, list[str]] = {}
    for name, own in notices.items():
        for notice in own:
            methods.setdefault(notice, []).append(name)
    return [f"{_listed(names)}: {notice}" for notice, names in methods.items()]


def announce(sentences: Iterable[str]) -> None:
    """Log as warnings, which Python shows even where a program has set up no logging."""
    for sentence in sentences:
        logging.getLogger(__name__).warning(sentence)


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
