"""Run the examples of a Markdown page in order, in one directory.

- A `python` block is executed. The blocks of a page share one name space.
- In a `bash` block, each `imu-skeleton` command is run and must succeed. Other lines, and the
  commands that need ROS or take minutes, are left to the tests of those parts.
- A block with `title="NAME"` after its language is saved under that name.
"""

import re
import shlex
import textwrap
from pathlib import Path
from typing import NamedTuple

from command_line import imu_skeleton

ROOT = Path(__file__).parents[1]
SKIPPED_COMMANDS = ("live", "play", "demo", "train")
_FENCE = re.compile(r"^( *)```(\w*)(.*)\n((?:.*\n)*?)\1```", re.MULTILINE)


class CodeBlock(NamedTuple):
    language: str
    title: str
    text: str
    line: int


def blocks(page):
    """Yield the code blocks of `page`, a path relative to the repository's root."""
    text = (ROOT / page).read_text(encoding="utf-8")
    for match in _FENCE.finditer(text):
        title = re.search(r'title="(.+?)"', match[3])
        line = text.count("\n", 0, match.start(4))
        yield CodeBlock(match[2], title[1] if title else "", textwrap.dedent(match[4]), line)


def iterate_commands(block):
    """Yield the arguments of each `imu-skeleton` command in a `bash` block."""
    for line in block.text.replace("\\\n", " ").splitlines() if block.language == "bash" else ():
        program, *arguments = shlex.split(line, comments=True) or [""]
        if Path(program).name == "imu-skeleton":
            yield arguments


def run_page(page, languages=("bash", "python")):
    """Run in the current directory, and return the number of examples."""
    namespace, count = {"__name__": "__main__"}, 0
    for block in blocks(page):
        if block.title:
            Path(block.title).write_text(block.text, encoding="utf-8")
        elif block.language == "python" and "python" in languages:
            exec(compile("\n" * block.line + block.text, ROOT / page, "exec"), namespace)
            count += 1
        elif "bash" in languages:
            for arguments in iterate_commands(block):
                if arguments[0] not in SKIPPED_COMMANDS:
                    run = imu_skeleton(*arguments)
                    assert run.status == 0, f"{page}: {shlex.join(arguments)}\n{run.stderr}"
                    count += 1
    return count
