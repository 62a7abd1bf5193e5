"""The blocks of code in a Markdown page, and running them.

A plain `tabthink` command and Python code run in this process, which saves loading the libraries
each time. The rest of a block goes to bash.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
from itertools import groupby
from pathlib import Path

from support.tables import tabthink


def blocks(page, *languages):
    """Each block's language and code, and the `text` block right after it, which is its output."""
    pattern = r"^( *)```(\w*)\n(.*?)^\1```$(?:\s*^\1```text\n(.*?)^\1```$)?"
    found = re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)
    return [block[1:] for block in found if block[1] in languages]


def matches(sample, printed):
    """Spacing, line breaks and the length of a rule do not count, and `...` stands for anything."""

    def plain(text):
        return re.sub("─+", "─", " ".join(text.split()))

    pieces = (re.escape(plain(piece)) for piece in sample.split("..."))
    return bool(re.fullmatch(".*".join(pieces), plain(printed)))


def commands(code):
    """A block's lines, of which a `tabthink` command may continue after a `\\` or within quotes."""
    lines = iter(code.replace("\\\n", "").splitlines())
    for line in lines:
        while line.lstrip().startswith("tabthink ") and line.count('"') % 2:
            line += "\n" + next(lines)
        yield line


def run(language, code, base_url):
    """What the block prints. Any LLM that it names is the one at `base_url`."""
    if language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, {"__name__": "__main__"})
        return printed.getvalue()
    assert "base-url" not in code, "An example with a server of its own belongs in `console`."
    code, printed = re.sub(r"--llm \S+", rf"\g<0> --base-url {base_url}", code), []
    for plain, lines in groupby(commands(code), _is_plain):
        if plain:
            printed += [tabthink(*shlex.split(line, comments=True)[1:]).out for line in lines]
        else:
            printed.append(bash("\n".join(lines)))
    return "".join(printed)


def bash(code):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", code], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{code}\n{done.stderr}"
    return done.stdout


def _is_plain(line):
    """A command of which the shell would only part the words."""
    unquoted = re.sub(r"'[^']*'|\"[^\"$`]*\"", "", line)
    return line.startswith("tabthink ") and not re.search(r"[|&;<>$`*]", unquoted)
