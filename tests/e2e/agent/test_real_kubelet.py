"""A real API server, scheduler, containerd and kubelet. Only the GPUs are fake."""
from support.kube_lab import cluster, control_plane, pod
from support.scenes import A100, H100, instance, process, uuid


def test_owners_come_change_and_go(agent, tmp_path):
    mig = {**A100, "instances": [instance(1, "3g.20gb", 0), instance(2, "3g.20gb", 4)]}
    agent.show(H100, H100, mig)
    with (cluster(tmp_path / "lab") as lab,
          agent.running(kubelet_socket=lab.kubelet_socket, proc_dir="/proc", log_dir=lab.root / "var/log")):
        with (lab.offering("nvidia.com/gpu", [uuid(0)]),
              lab.offering("nvidia.com/gpu.shared", [f"{uuid(1)}::{replica}" for replica in range(2)]),
              lab.offering("nvidia.com/mig-3g.20gb", [uuid(2, "MIG")])):
            page = agent.until(lambda page: page.value("gpu_owners_known", gpu_index=0) == 1)
            assert page.owners() == []

            lab.create(pod("first", gpus=1), pod("stowaway"), pod("slice", gpus=1, resource="nvidia.com/mig-3g.20gb"),
                       *(pod(name, gpus=1, resource="nvidia.com/gpu.shared") for name in ("left", "right")))
            pids = {name: lab.process_of(name) for name in ("first", "stowaway", "left", "right", "slice")}
            page = agent.until(lambda page: len(page.owners()) == 4)
            assert page.owners(gpu_index=0, owner_source="kubelet", owner_container="main") == ["default/first"]
            assert page.owners(gpu_index=1) == ["default/left", "default/right"]
            assert page.owners(gpu_index=2, mig_instance=2) == ["default/slice"]

            # The processes are real, and are traced through their real cgroups.
            agent.show({**H100, "processes": [process(pids["first"], 9000), process(pids["stowaway"], 448)]},
                       {**H100, "processes": [process(pids["left"], 1000), process(pids["right"], 3000)]}, mig)
            page = agent.until(lambda page: page.owners(owner_requested="false")
                               and page.value("gpu_owner_memory_used_bytes", owner_pod="right"))
            assert page.owners(owner_requested="false", owner_source="process", gpu_index=0) == ["default/stowaway"]
            assert page.value("gpu_owner_memory_used_bytes", owner_pod="right") == 3000 << 20

            agent.show(H100, H100, mig)
            lab.kubectl("delete", "pod", "first", "stowaway")
            lab.create(pod("second", gpus=1))
            lab.process_of("second")  # a kubelet that restarts without its plugins rejects a pod that has not started
            agent.until(lambda page: page.owners(gpu_index=0) == ["default/second"])

        lab.stop("kubelet")
        page = agent.until(lambda page: page.value("agent_kubelet_up") == 0)
        assert page.owners(gpu_index=0) == ["default/second"]
        assert page.value("gpu_owners_known", gpu_index=0) == 0
        agent.until_logged("no answer on")
        assert "port 80" not in agent.log()  # libcurl's own words for a socket that nobody listens on

        lab.start("kubelet")
        page = agent.until(lambda page: page.value("agent_kubelet_up") == 1 and page.owners(gpu_index=0))
        assert page.owners(gpu_index=0) == ["default/second"]
        lab.kubectl("delete", "pod", "second")
        agent.until(lambda page: page.value("agent_kubelet_up") == 1 and page.owners(gpu_index=0) == [])


def test_the_control_plane_alone_schedules_and_survives_a_restart(tmp_path):
    with control_plane(tmp_path) as lab:
        lab.add_fake_node("gpu-1", {"nvidia.com/gpu": "1"})
        lab.create(pod("fits", gpus=1), pod("too-large", gpus=2))
        lab.until(lambda: lab.get("pod", "fits")["spec"].get("nodeName"), "the pod to be bound")
        lab.restart("kube-apiserver")
        assert lab.get("pod", "fits")["spec"]["nodeName"] == "gpu-1"
        assert "nodeName" not in lab.get("pod", "too-large")["spec"]
