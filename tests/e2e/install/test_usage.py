"""Manual pages and completions, in the real mandoc and the real shells."""
import os
import re
import subprocess

import pytest

from support.cli import run
from support.paths import BUILD

PROGRAMS = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
# Runs zsh's completion in a terminal of its own, and prints the line as it is after a tab.
ZSH = r"""zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload -U compinit; compinit -u -D; $2"
zpty -w shell "$3"$'\t\C-aprint -r -- ${:-BEG}IN \C-e ${:-E}ND'
zpty -r shell said '*BEGIN*END*'
print -r -- ${${said##*BEGIN }%% END*}"""


def said(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, env=PROGRAMS, timeout=120,
                          **options).stdout


def test_every_command_has_a_page_with_every_flag():
    names = re.findall(r"^  ([a-z][a-z-]*) ", run("--help").stdout.split("Subcommands:")[1], re.MULTILINE)
    calls = [["gputally"], ["gputally-agent"], *(["gputally", name] for name in names)]
    pages = {page.stem: page for page in BUILD.glob("share/*/man/man1/*.1")}
    assert sorted(pages) == sorted("-".join(call) for call in calls) and "gputally-login-link" in pages
    for call in calls:
        page = pages["-".join(call)]
        shown = re.sub(".\b", "", said("mandoc", "-Tascii", page))
        for flag in re.findall(r"^  (?:-\w,)?(--[a-z0-9-]+)", said(*call, "--help"), re.MULTILINE):
            assert re.search(rf"^ +(-\w, )?{flag}\s", shown, re.MULTILINE), (page, flag)
    lint = subprocess.run(["mandoc", "-Tlint", "-Wwarning", *pages.values()], capture_output=True, text=True)
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []
    assert "no command 'adit'" in run("manual", "adit", status=2).stderr


def complete(shell, line, folder):
    program = line.split()[0]
    share = BUILD / "share" / program
    if shell == "zsh":
        return said("zsh", "-c", ZSH, "zsh", share / "zsh/site-functions", "", line, cwd=folder).split()[-1].rstrip("=")
    if shell == "fish":
        script = f"source {share}/fish/vendor_completions.d/{program}.fish; complete -C '{line}'"
        offers = said("env", f"HOME={folder}", "fish", "--no-config", "-c", script, cwd=folder)
        return " ".join(offer.split("\t")[0] for offer in offers.splitlines())
    script = f"""source {share}/bash-completion/completions/{program}
        COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        $(complete -p {program} | cut -d' ' -f5); echo "${{COMPREPLY[@]}}" """
    return said("bash", "-c", script).strip()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion(shell, tmp_path):
    for line, offered in {"gputally aud": "audit", "gputally audit --prom": "--prometheus",
                          "gputally report --by nam": "namespace", "gputally token rev": "revoke",
                          "gputally --vers": "--version", "gputally-agent --kubel": "--kubelet-socket",
                          "gputally-agent --once --log-level warn": "warning"}.items():
        assert complete(shell, line, tmp_path) == offered, line


def test_zsh_takes_the_script_by_source_too(tmp_path):
    line = said("zsh", "-c", ZSH, "zsh", tmp_path, "source <(gputally completion zsh)", "gputally rules exp")
    assert line.split() == ["gputally", "rules", "export"]
