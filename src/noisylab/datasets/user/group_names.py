"""When two values of the `group` column are one group, and when only the user can tell."""

from collections.abc import Mapping

from noisylab.datasets.source import Role
from noisylab.datasets.user.class_names import outline, spell
from noisylab.errors import NoisylabError


def unified(groups: Mapping[str, str]) -> dict[str, str]:
    """Each path's group, where values that differ only in spaces or accent encoding take the first one's spelling.

    A value with one spelling stays as it is written, since the hold-out is drawn by it.
    """
    first: dict[str, str] = {}
    names = {group: first.setdefault(spell(group), group) for group in dict.fromkeys(groups.values())}
    return {path: names[group] for path, group in groups.items()}


def require_distinct(groups: Mapping[str, str], roles: Mapping[str, Role]) -> None:
    """Stops if groups such as `7` and `7.0` lie in different splits. Only the paths of `roles` count."""
    alike: dict[str, list[tuple[str, Role]]] = {}
    for group, role in sorted({(groups[path], role) for path, role in roles.items() if path in groups}):
        for other, other_role in (earlier := alike.setdefault(outline(spell(group)), [])):
            if other != group and other_role != role:
                raise NoisylabError(
                    f"the groups {other!r} in the {other_role} split and {group!r} in the {role} split look alike. "
                    "If they are one group, spell them alike. If not, give them names that differ by more than "
                    "letter case, punctuation or zeros."
                )
        earlier.append((group, role))
