"""Prints a man page made from a program's --help.

Usage: from_help.py VERSION PROGRAM [COMMAND [KIND]...]
Each KIND is an operand that gives the command more options.
"""
from __future__ import annotations

import os
import re
import subprocess
import sys


def escaped(text: str) -> str:
    for plain, roff in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("…", "..."):
        text = text.replace(plain, roff)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def read_help(*command: str) -> dict[str, list[str]]:
    """The lines under each heading. Text that has no heading is the description."""
    text = subprocess.check_output([*command, "--help"], encoding="utf-8")
    sections: dict[str, list[str]] = {}
    for block in text.strip().split("\n\n"):
        heading = re.match(r"([A-Z]\w*(?: \w+)?):\s", block)
        if block.lstrip().startswith("-") or heading and heading[1].endswith("Options"):
            title = "Options"
        else:
            title = heading[1] if heading else "Description"
        body = block[heading.end():] if heading else block
        sections.setdefault(title, []).extend([*body.splitlines(), ""])
    return sections


def paragraphs(lines: list[str]) -> str:
    """A term, two spaces and its meaning make a list item."""
    roff = []
    for line in "\n".join(lines).strip().splitlines():
        term, *meaning = re.split(r" {2,}", line.strip(), maxsplit=1)
        if meaning:
            roff += [".TP", rf"\fB{escaped(term)}\fR", escaped(meaning[0])]
        else:
            roff.append(escaped(term) or ".PP")
    return "\n".join(roff).replace(".PP\n.TP", ".TP")


def literal(lines: list[str]) -> str:
    return "\n.br\n".join(escaped(line.strip()) for line in lines if line)


def options_added(lines: list[str], common: list[str]) -> list[str]:
    known = [line.split() for line in common]
    return [line for line in lines if line.split() not in known]


def main(version: str, program: str, *words: str) -> None:
    command, kinds = words[:1], words[1:]
    name = "-".join([os.path.basename(program), *command])
    sections = read_help(program, *command)
    summary = sections["Description"][0].rstrip(".")
    related = ["ncclana"] if name != "ncclana" else [
        "ncclana-" + line.split()[0] for line in sections["Commands"] if line]

    print(f'.TH {escaped(name.upper())} 1 "" "ncclrec {version}"\n.nh\n.ad l')
    print(f".SH NAME\n{escaped(name)} \\- {escaped(summary[0].lower() + summary[1:])}")
    print(f".SH SYNOPSIS\n{literal(sections.pop('Usage'))}")
    sections["Description"][0] = f"{summary[0].upper()}{summary[1:]}."
    for title, lines in sections.items():
        print(f".SH {title.upper()}")
        print(literal(lines) if title.startswith("Example") else paragraphs(lines))
        for kind in kinds if title == "Options" else []:
            added = options_added(read_help(program, *command, kind)["Options"], lines)
            if added:
                print(f".SS With {escaped(kind)}\n{paragraphs(added)}")
    print(".SH SEE ALSO")
    for page in related:
        print(f".BR {escaped(page)} (1),")
    print(".BR ncclrec (7)")


if __name__ == "__main__":
    main(*sys.argv[1:])
