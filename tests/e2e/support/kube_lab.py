"""A real Kubernetes for the length of a `with` block, without Docker.

    with control_plane(folder) as lab:   # etcd, the API server and the scheduler on loopback; needs no root
        lab.add_fake_node("gpu-1", {"nvidia.com/gpu": "4"})
        lab.create(pod("train", gpus=1))
        ... lab.kubeconfig, lab.url, lab.token, lab.ca_file, lab.kubectl(...), lab.restart("kube-apiserver")

    with cluster(folder) as lab:         # those, containerd and a kubelet in namespaces of their own; needs root
        with lab.offering("nvidia.com/gpu", ids): ...

Both skip the test where they cannot run, or fail it if GPUTALLY_REQUIRE_LAB is set.
"""
import contextlib
import ctypes
import hashlib
import io
import json
import os
import platform
import secrets
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.kubelet_grpc import device_plugin
from support.paths import CONDA, PEERS
from support.peers import free_port, wait_for

NODE = "lab-node"
IMAGE = "lab.test/busybox:1"
PATIENCE = 180
PATH = f"{CONDA}/bin:{PEERS}:{PEERS.parent}/sbin:{os.environ['PATH']}:/usr/sbin:/sbin"


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("GPUTALLY_REQUIRE_LAB") else pytest.skip)(reason)


def pod(name, namespace="default", gpus=0, resource="nvidia.com/gpu", **spec):
    container = {"name": "main", "image": IMAGE, "resources": {"limits": {resource: str(gpus)} if gpus else {}}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace},
            "spec": {"containers": [container], "hostNetwork": True, "terminationGracePeriodSeconds": 1, **spec}}


class ControlPlane:
    def __init__(self, folder, prefix=()):
        self.folder = folder
        self.token = secrets.token_hex(16)  # an administrator's
        self.url = f"https://127.0.0.1:{free_port()}"
        self.ca_file = folder / "certs" / "apiserver.crt"
        self.kubeconfig = folder / "kubeconfig"
        self._prefix = prefix
        self._commands = {}
        self._processes = {}

    def run(self, *command, text=None, check=True):
        done = subprocess.run([*self._prefix, *map(str, command)], input=text, capture_output=True, text=True,
                              env={"PATH": PATH, "HOME": str(self.folder)}, timeout=PATIENCE)
        assert done.returncode == 0 or not check, f"{command}: {done.stderr}"
        return done.stdout

    def kubectl(self, *words, **options):
        return self.run("kubectl", "--kubeconfig", self.kubeconfig, *words, **options)

    def helm(self, *words, **options):
        return self.run("helm", "--kubeconfig", self.kubeconfig, *words, **options)

    def create(self, *objects):
        self.kubectl("create", "--validate=false", "-f", "-", text="\n".join(map(json.dumps, objects)))

    def get(self, kind, name, namespace="default"):
        """Empty where there is no such object."""
        return json.loads(self.kubectl("get", kind, name, "-n", namespace, "-o", "json", check=False) or "{}")

    def add_fake_node(self, name, capacity, labels=None):
        """The scheduler binds pods to it. They stay Pending until their status is patched."""
        capacity = {"cpu": "64", "memory": "512Gi", "pods": "110", **capacity}
        self.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels or {}},
                     "status": {"capacity": capacity, "allocatable": capacity}})

    def start(self, name, *flags):
        """Without flags, starts it again as before."""
        if flags or name not in self._commands:
            self._commands[name] = [*self._prefix, name, *map(str, flags)]
        command = self._commands[name]
        with open(self.folder / f"{name}.log", "ab") as log:
            self._processes[name] = subprocess.Popen(command, stdout=log, stderr=log, env={"PATH": PATH},
                                                     start_new_session=True)
        if name == "kube-apiserver":
            self.until(lambda: self.kubectl("get", "--raw", "/readyz", check=False) == "ok", "the API server")

    def stop(self, name):
        process = self._processes.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def pid(self, name):
        return self._processes[name].pid

    def restart(self, name):
        self.stop(name)
        self.start(name)

    def until(self, condition, what):
        def checked():
            for name, process in self._processes.items():
                assert process.poll() is None, f"{name} ended: {(self.folder / f'{name}.log').read_text()[-2000:]}"
            return condition()
        return wait_for(checked, f"{what} (see the logs in {self.folder})", PATIENCE)

    def close(self):
        for name in reversed(list(self._processes)):
            self.stop(name)

    def start_control_plane(self, controllers):
        key = self.folder / "accounts.key"
        self.run("openssl", "genrsa", "-out", key, "2048")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": self.url, "certificate-authority": str(self.ca_file)}}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}]}))
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd_url = etcd
        self.start("etcd", f"--data-dir={self.folder}/etcd", f"--listen-client-urls={etcd}",
                   f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}")
        # Without these two admission plugins, nodes and pods work with no controller manager.
        self.start("kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={self.ca_file.parent}",
                   "--bind-address=127.0.0.1", f"--secure-port={self.url.rsplit(':', 1)[1]}",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                   "--service-cluster-ip-range=10.96.0.0/24", f"--token-auth-file={self.folder}/tokens.csv",
                   "--authorization-mode=RBAC", "--allow-privileged", f"--service-account-issuer={self.url}",
                   "--kubelet-preferred-address-types=Hostname",
                   f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
                   "--disable-admission-plugins=TaintNodesByCondition" + ("" if controllers else ",ServiceAccount"))
        client = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self.start("kube-scheduler", *client)
        if controllers:
            self.start("kube-controller-manager", *client, f"--service-account-private-key-file={key}",
                       f"--root-ca-file={self.ca_file}", "--controllers=*,-node-lifecycle-controller",
                       f"--flex-volume-plugin-dir={self.folder}/volume-plugins")
            self.until(lambda: self.get("serviceaccount", "default"), "the default service account")


class Cluster(ControlPlane):
    """Its ports are in its own network namespace, but its files can be reached from outside under `root`."""

    def __init__(self, folder, sandbox):
        super().__init__(folder, sandbox.prefix)
        self._sandbox = sandbox
        self.root = Path(f"/proc/{sandbox.pid}/root")
        self.kubelet_socket = self.root / "var/lib/kubelet/pod-resources/kubelet.sock"

    def start_node(self):
        (self.folder / "cni").mkdir()
        (self.folder / "cni" / "lab.conflist").write_text(
            json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "loopback"}]}))
        (self.folder / "containerd.toml").write_text(f"""version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{IMAGE}"
            disable_apparmor = true
            restrict_oom_score_adj = true
            cni.conf_dir = "{self.folder}/cni"
            """)
        self.start("containerd", f"--config={self.folder}/containerd.toml")
        self.until(lambda: "Server" in self.run("ctr", "version", check=False), "containerd")
        self.add_image(IMAGE, ["sleep", "2147483647"])
        (self.folder / "kubelet.json").write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "address": "127.0.0.1",
            "cgroupDriver": "cgroupfs", "failSwapOn": False, "makeIPTablesUtilChains": False, "resolvConf": "",
            "evictionHard": {"memory.available": "10Mi"}, "imageGCHighThresholdPercent": 100,
            # For kubectl exec and logs. Only the sandbox's own network reaches it.
            "authentication": {"anonymous": {"enabled": True}}, "authorization": {"mode": "AlwaysAllow"},
            "nodeStatusUpdateFrequency": "1s", "volumePluginDir": "/var/lib/volume-plugins"}))
        self.start("kubelet", f"--config={self.folder}/kubelet.json", f"--kubeconfig={self.kubeconfig}")
        self.until(lambda: self.get("node", NODE), "the node to register")

    def add_image(self, name, command, files=None):
        write_image(self.folder / "image.tar", name, command, files or {})
        self.run("ctr", "-n", "k8s.io", "images", "import", self.folder / "image.tar")

    @contextlib.contextmanager
    def network(self):
        """Puts this thread, and the threads and processes that it starts, on the lab's network."""
        def enter(namespace):
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
                raise OSError(ctypes.get_errno(), "setns")

        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{self._sandbox.pid}/ns/net") as labs:
            enter(labs)
            try:
                yield
            finally:
                enter(ours)

    @contextlib.contextmanager
    def offering(self, resource, ids):
        """Runs a device plugin."""
        with device_plugin(self.root / "var/lib/kubelet/device-plugins", resource, ids):
            self.until(lambda: self.get("node", NODE)["status"]["allocatable"].get(resource) == str(len(ids)), resource)
            yield

    def process_of(self, name, namespace="default"):
        """Waits for the pod to run, and gives its process's id as it is outside the lab."""
        def container():
            statuses = self.get("pod", name, namespace).get("status", {}).get("containerStatuses", [])
            return statuses and "running" in statuses[0]["state"] and statuses[0]["containerID"].split("/")[-1]
        container_id = self.until(container, f"pod {name} to run")
        found = (path for cgroup in self._sandbox.cgroups for path in cgroup.glob(f"kubepods/**/{container_id}"))
        return int((next(found) / "cgroup.procs").read_text().split()[0])

    @staticmethod
    def pid_inside(pid):
        """The same process's id as the lab's node sees it."""
        ids = Path(f"/proc/{pid}/status").read_text().split("NSpid:")[1].splitlines()[0].split()
        return int(ids[1])


def write_image(path, tag, command, more_files):
    """Busybox that runs `command`. One that sleeps is the pause container and every workload."""
    def archive(files):
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w") as tar:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(data), 0o755
                tar.addfile(entry, io.BytesIO(data))
        return content.getvalue()

    busybox = next(each for each in (PEERS / "busybox", PEERS.parents[1] / "bin" / "busybox") if each.exists())
    layer = archive({"busybox": busybox.read_bytes(), **more_files})
    config = {"architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()], "os": "linux",
              "config": {"Cmd": ["/busybox", *command]},
              "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]}}
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    path.write_bytes(archive({"layer.tar": layer, "config.json": json.dumps(config).encode(),
                              "manifest.json": json.dumps(manifest).encode()}))


def own_cgroups():
    """This process's cgroup in each hierarchy."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for _, where, kind, options, *_ in mounts:
            ours = controllers.split(",")[0] in options.split(",") if controllers else kind == "cgroup2"
            if ours and where.startswith("/sys/fs/cgroup"):
                yield Path(where + path)


class Sandbox:
    """Namespaces and cgroups that keep a kubelet away from the host. `prefix` runs a command inside."""

    def __init__(self):
        self.cgroups = []
        self._holder = None

    def open(self, folder):
        name = "gputally-lab-" + secrets.token_hex(4)
        for parent in own_cgroups():
            (parent / name).mkdir()
            self.cgroups.append(parent / name)
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (parent / name / setting).exists():
                    (parent / name / setting).write_text((parent / setting).read_text())
        spaces = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]
        with open(folder / "sandbox.log", "w") as log:
            self._holder = subprocess.Popen(
                [*self._joining(), "unshare", *spaces, "--fork", "--kill-child", "--mount-proc",
                 Path(__file__).with_name("kube_sandbox.sh"), folder, NODE],
                stdin=subprocess.PIPE, stdout=log, stderr=log, env={"PATH": PATH})
        wait_for(lambda: (folder / "ready").exists() or self._holder.poll() is not None, "the sandbox")
        if self._holder.poll() is not None:
            raise OSError((folder / "sandbox.log").read_text())
        self.pid = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(self._holder.pid)]))
        self.prefix = [*self._joining(), "nsenter", f"--target={self.pid}", *spaces]

    def _joining(self):
        return ["sh", "-ec", 'until [ "$1" = -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"', "sh",
                *map(str, self.cgroups), "--"]

    def close(self):
        if self._holder:
            self._holder.communicate()
        for cgroup in self.cgroups:
            for path, _, _ in os.walk(cgroup, topdown=False):
                wait_for(lambda: os.rmdir(path) or True, f"{path} to empty")


def prepare(folder):
    require((CONDA / "bin" / "kube-apiserver").exists(), "./run test needs micromamba to unpack Kubernetes")
    folder.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def control_plane(folder, controllers=False):
    """With `controllers`, Deployments and Jobs make pods, and service accounts work."""
    prepare(folder)
    with contextlib.closing(ControlPlane(folder)) as lab:
        lab.start_control_plane(controllers)
        yield lab


@contextlib.contextmanager
def sandboxed(folder):
    require(os.geteuid() == 0, "a real kubelet or systemd needs root")
    require(not Path("/sys/fs/cgroup/cgroup.controllers").exists(), "the sandbox needs cgroup v1 or hybrid")
    with contextlib.closing(Sandbox()) as sandbox:
        try:
            sandbox.open(folder)
        except OSError as error:
            require(False, f"a real kubelet or systemd needs namespaces and cgroups of its own: {error}")
        yield sandbox


@contextlib.contextmanager
def cluster(folder, controllers=False):
    prepare(folder)
    with sandboxed(folder) as sandbox, contextlib.closing(Cluster(folder, sandbox)) as lab:
        lab.start_control_plane(controllers)
        lab.start_node()
        try:
            yield lab
        finally:
            lab.run("cp", "-r", "/var/log/pods", folder, check=False)
