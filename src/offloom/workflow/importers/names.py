"""Ids that do not clash."""


def unused_name(wanted: str, taken: dict[str, int]) -> str:
    """`wanted`, or `wanted-2` and so on. `taken` gains it, and counts the tries for each name."""
    name = wanted
    while name in taken:
        taken[wanted] += 1
        name = f"{wanted}-{taken[wanted]}"
    taken[name] = 1
    return name
