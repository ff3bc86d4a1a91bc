"""A clean Debian: debootstrap's least system, systemd, and what the packages say that they depend on."""
import contextlib
import json
import os
import platform
import shutil
import subprocess

import pytest

from support.kube_lab import PATH, PATIENCE, require, sandboxed
from support.peers import running, wait_for


def prepare_root(folder, debs):
    """It is kept for the next run. Its lists of packages are removed, so nothing in it asks the network."""
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian":
        pytest.skip("the packages are tried in a root of the same Debian that built them")
    require(os.geteuid() == 0, "a Debian root needs root")
    require(shutil.which("debootstrap", path=PATH), "./run test installs debootstrap")
    require(subprocess.run(["unshare", "--mount", "true"]).returncode == 0, "a Debian root needs a mount namespace")
    needs = ", ".join(subprocess.check_output(["dpkg-deb", "-f", deb, "Depends"], text=True).strip() for deb in debs)
    stamp = folder.with_suffix(".needs")
    if stamp.exists() and stamp.read_text() == needs:
        return folder
    script = """rm -rf --one-file-system "$1"
        debootstrap --variant=minbase "$2" "$1"
        DEBIAN_FRONTEND=noninteractive chroot "$1" apt-get satisfy -y --no-install-recommends "systemd, $3"
        cd "$1"
        rm -rf etc/apt/sources.list var/lib/apt/lists/* var/cache/apt/*.bin var/cache/apt/archives/*.deb \
          usr/share/doc/* usr/share/info/* usr/share/locale/* usr/share/man/*"""
    done = subprocess.run(["unshare", "--mount", "sh", "-ec", script, "sh", folder, system["VERSION_CODENAME"], needs],
                          capture_output=True, text=True, env=os.environ | {"PATH": PATH})
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    stamp.write_text(needs)
    return folder


class Host:
    def __init__(self, runc, root):
        self._runc, self.root = runc, root

    def run(self, script, check=True):
        done = subprocess.run([*self._runc, "exec", "host", "bash", "-euo", "pipefail", "-c", script],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, env={"PATH": PATH},
                              timeout=PATIENCE)
        assert done.returncode == 0 or not check, f"{script}\n{done.stdout}{done.stderr}{self.journal()}"
        return done.stdout

    def journal(self):
        return self.run("journalctl --no-pager -n 30", check=False)

    def until(self, script, part):
        with contextlib.suppress(TimeoutError):
            return wait_for(lambda: part in (said := self.run(script, check=False)) and said, part, PATIENCE)
        raise AssertionError(f"{script} never said {part}:\n{self.run(script + ' 2>&1', check=False)}{self.journal()}")


@contextlib.contextmanager
def booted(debian_root, folder):
    """A copy of the root with systemd as its first process, under runc and with no network but loopback."""
    with sandboxed(folder) as sandbox:
        subprocess.run(["cp", "-a", debian_root, folder / "rootfs"], check=True)
        runc = [*sandbox.prefix, "runc"]
        subprocess.run([*runc, "spec", "--bundle", folder], check=True, env={"PATH": PATH})
        spec = json.loads((folder / "config.json").read_text())
        rights = ["CAP_" + name for name in "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL MKNOD SETGID "
                  "SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_PTRACE".split()]
        spec["root"]["readonly"] = False
        spec["process"] |= {"terminal": False, "args": ["/lib/systemd/systemd"], "noNewPrivileges": False,
                            "rlimits": [], "env": [*spec["process"]["env"], "container=runc"],
                            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), rights)}
        for mount in spec["mounts"]:
            if mount["type"] == "cgroup":
                mount["options"].remove("ro")
        (folder / "config.json").write_text(json.dumps(spec))
        with running([*runc, "run", "--bundle", folder, "host"], folder / "runc.log", env={"PATH": PATH},
                     stdin=subprocess.DEVNULL):
            host = Host(runc, folder / "rootfs")
            try:
                host.until("systemctl is-active multi-user.target | grep -x active", "active")
                yield host
            finally:
                subprocess.run([*runc, "delete", "--force", "host"], env={"PATH": PATH})
