"""The commands that the README and the manual tell a reader to type."""
import re
import textwrap

from support.paths import ROOT


def blocks(page):
    """Each indented block of a page."""
    text = re.sub(r"^```.*?^```", "", (ROOT / page).read_text(), flags=re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(block) for block in re.findall(r"(?<=\n\n)(?:    .*\n)+", text)]


def block_with(page, part):
    [block] = [block for block in blocks(page) if part in block]
    return block


def commands(page):
    lines = (line for block in blocks(page) for line in block.replace("\\\n", "").splitlines())
    return [re.sub(r"\s+# .*", "", line) for line in lines]


def command_with(page, part):
    [command] = {command for command in commands(page) if part in command}
    return command
