"""The packages, outside the checkout: the debs under a real systemd in a clean Debian, and the tarball."""
import json
import re
import shutil
import subprocess

from install.debian import booted
from install.pages import block_with
from support.agent import FAKES
from support.kube_lab import require
from support.paths import CONDA, ROOT
from support.scenes import H100, ONE_BLOCK, process, write_scene

PAGE = "docs/start-host.md"


def test_the_tarball_runs_where_it_is_unpacked_and_kubectl_finds_the_plugin(dist, tmp_path):
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, check=True, capture_output=True)
    subprocess.run(["tar", "-xf", *dist.glob("*.tar.gz"), "--strip-components=1"], cwd=tmp_path, check=True)
    for program in ("gputally", "gputally-agent"):
        libraries = subprocess.check_output(["ldd", tmp_path / "bin" / program], text=True)
        assert f"libfmt.so.9 => {tmp_path}/" in re.sub(r"libfmt\.so\.\d+", "libfmt.so.9", libraries)
    require((CONDA / "bin/kubectl").exists(), "./run test needs micromamba to unpack kubectl")
    audit = subprocess.check_output(
        [CONDA / "bin/kubectl", "gputally", "audit", "share/doc/gputally/examples/cluster.prom.gz", "--format=json"],
        cwd=tmp_path, env={"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)})
    assert json.loads(audit)["total"]["capacity_hours"] == 132


def test_the_units_stay_hardened():
    require(shutil.which("systemd-analyze"), "there is no systemd-analyze")
    for name, exposure in {"gputally": 20, "gputally-agent": 30}.items():
        subprocess.run(["systemd-analyze", "security", "--offline=true", f"--threshold={exposure}",
                        ROOT / f"deploy/systemd/{name}.service"], check=True, capture_output=True)


def test_a_bare_host_from_install_to_purge(dist, debian_root, tmp_path):
    with booted(debian_root, tmp_path) as host:
        shutil.copytree(dist, host.root / "build/dist")
        # The fake driver lies where the real one does, and the process on its GPU is systemd.
        shutil.copy(FAKES / "libfake_nvml.so", host.root / "usr/lib/libnvidia-ml.so.1")
        write_scene(host.root / "scene", [{**H100, **ONE_BLOCK, "processes": [process(1, 520, 1)]}])
        host.run("systemctl set-environment GPUTALLY_FAKE_SCENE=/scene")

        def follow(part):
            typed = block_with(PAGE, part).replace("sudo -u gputally", "runuser -u gputally --").replace("sudo ", "")
            return host.run("export GPUTALLY_FAKE_SCENE=/scene\n" + typed.replace("apt install", "apt-get install -y"))

        follow("apt install")
        host.run("systemctl is-enabled gputally gputally-agent")
        assert host.run("systemd-analyze verify --man=no gputally.service gputally-agent.service 2>&1") == ""
        assert "NVIDIA H100" in follow("--once")
        follow("token create")
        assert "http://127.0.0.1:9480/" in follow("login-link")
        # In this container /proc is not the machine's own, which the agent must be told to overlook.
        host.run("sed -i '$s|$| --proc-dir /proc --push-interval 1s --window 2s|' /etc/gputally/agent.env; "
                 "systemctl restart gputally-agent")
        top = "runuser -u gputally -- gputally top --once --data /var/lib/gputally"
        host.until(top + " | grep root/systemd", "hollow")
        assert "Log in" not in host.run("journalctl -u gputally") and "Samples are kept" in host.run("journalctl")
        assert host.run("stat -c '%a %U:%G' /etc/gputally/config.yaml /var/lib/gputally").split() == [
            "640", "root:gputally", "700", "gputally:gputally"]
        host.run("gputally-agent --pause 1m && test -e /usr/share/man/man1/gputally-serve.1.gz")
        host.until("journalctl -u gputally-agent", "pause")

        started = "systemctl show --value -p MainPID gputally"
        before = host.run(started)
        host.run("systemctl disable gputally-agent; dpkg -i /build/dist/*.deb")
        assert host.run(started) not in (before, "0\n") and "H100" in host.until(top, "H100")
        assert host.run("systemctl is-enabled gputally-agent", check=False) == "disabled\n"
        assert "--push" in host.run("tail -1 /etc/gputally/agent.env")

        assert "is kept" in host.run("dpkg --purge gputally gputally-agent")
        assert host.run("systemctl is-active gputally gputally-agent", check=False).split() == ["inactive"] * 2
        left = host.run("find /etc /usr /var/lib -name '*gputally*'")
        assert left.split() == ["/etc/gputally", "/var/lib/gputally"]

        host.run("userdel gputally; rm -r /etc/gputally /var/lib/gputally; "
                 "tar -xf /build/dist/*.tar.gz -C /usr/local --strip-components=1")
        follow("systemd-sysusers")
        host.until("journalctl _EXE=/usr/local/bin/gputally", "Samples are kept")
        host.until("journalctl _EXE=/usr/local/bin/gputally-agent", "H100")
