"""The commands of the README, as typed. test_whole_story.py types those that install the chart."""
import re
import socket
import subprocess
import time
import urllib.request

import pytest

from install.pages import command_with, commands
from support.cli import clean_environment
from support.cluster import IDLE, Scene
from support.paths import BUILD, ROOT
from support.peers import get, prometheus, running, wait_for

pytestmark = pytest.mark.skipif(BUILD != ROOT / "build", reason="./run uses the default build")


def typed(command):
    done = subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, text=True, env=clean_environment())
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_command_of_the_readme_goes_untried():
    assert [re.match(r"\S+( \S+)?( --\S+)?", command)[0] for command in commands("README.md")] == [
        "./run", "./run audit --prometheus", "./run images", "helm install", "./run test", "./run audit"]


def test_the_example_prints_what_the_readme_shows():
    shown = re.search("```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert typed(command_with("README.md", "examples/")) == shown


def test_the_audit_finds_waste_in_a_prometheus(tmp_path):
    scene = Scene(start=int(time.time()) // 300 * 300 - 3 * 3600).node((0, 3)).job((0, 3), IDLE, "research/notebook")
    with prometheus(tmp_path) as url:
        for body in scene.requests():
            get(urllib.request.Request(url + "/api/v1/write", body, {"Content-Type": "application/x-protobuf"}))
        said = typed(command_with("README.md", "--prometheus").replace("http://localhost:9090", url))
    assert "idle research/notebook" in said and "$252 a month" in said


def test_run_alone_serves_a_dashboard(tmp_path):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", 9480))
        except OSError:
            pytest.skip("another program has the default port")
    with running(["./run"], tmp_path / "log", cwd=ROOT, env=clean_environment(XDG_DATA_HOME=str(tmp_path))):
        link = wait_for(lambda: re.search(r"Log in.*(http\S+)", (tmp_path / "log").read_text()), "the link", 300)[1]
        assert "<button" in get(link)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{each.name}" for each in ROOT.glob("docs/*.md"))])
def test_every_link_leads_somewhere(page):
    text = (ROOT / page).read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", text):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], path
