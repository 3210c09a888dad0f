"""The names that a `carla` client defines: `Class`, `Class.member` and `Class.member(keyword=)`.

Run as a program, it prints those of the interpreter's own client.
"""

import re

DEFINITION = re.compile(r'\b(?:class_|enum_)<(?P<types>[^"]*?)>\s*\(\s*"(?P<name>\w+)"')
MEMBER = re.compile(r'\.(?:def(?:_read\w+)?|add_\w*property|value|attr)\(\s*(?:"(\w+)"|(?=init<))')
MACRO = re.compile(r"#define (\w+)\(\w+\)((?:.*\\\n)+.*)")


def of_sources(folder):
    """From the C++ files of Boost.Python's bindings."""
    members, names, bases = {}, {}, {}
    for file in folder.glob("*.cpp"):
        text = re.sub(r"//.*", "", file.read_text())
        macros, text = MACRO.findall(text), MACRO.sub("", text)
        for macro, body in macros:
            text = text.replace(macro, body)
        parts = DEFINITION.split(text)
        for types, name, body in zip(parts[1::3], parts[2::3], parts[3::3]):  # noqa: B905
            names[types.split(",")[0]], bases[name] = name, re.findall(r"bases<([\w:]+)>", types)
            pieces, members[name] = ["__init__", *MEMBER.split(body)], set()
            for member, arguments in zip(pieces[::2], pieces[1::2]):  # noqa: B905
                members[name] |= _with_keywords(member or "__init__", re.findall(r'\bargs?\("(\w+)"\)', arguments))

    def inherited(name):
        return members[name].union(*(inherited(names[base]) for base in bases[name]))

    return {*members, *(f"{name}.{member}" for name in members for member in inherited(name))}


def of_installed_client():
    import carla

    names = set()
    for name, kind in {**vars(carla), **vars(carla.command)}.items():
        if isinstance(kind, type) and not name.startswith(("vector_of", "VectorOf", "Fake")):  # These are lists.
            names.add(name)
            members = kind.names if issubclass(kind, int) else [each for each in dir(kind) if each[0] != "_"]
            for member in (*members, "__init__"):
                signatures = getattr(kind, member).__doc__ or ""
                names.update(f"{name}.{each}" for each in _with_keywords(member, re.findall(r"\)(\w+)", signatures)))
    return names


def _with_keywords(member, keywords):
    return {member, *(f"{member}({keyword}=)" for keyword in keywords)}


if __name__ == "__main__":
    print(*of_installed_client())
