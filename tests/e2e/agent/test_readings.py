"""What the agent reads from the cards."""
import contextlib
import subprocess

import pytest
from pytest import approx

from support.paths import PEERS, ROOT
from support.peers import Handler, handling
from support.scenes import A100, H100, ONE_BLOCK, T4, TRAINING, instance, process, uuid, write_process


def profiled(count):
    return lambda page: len(page.all("gpu_sm_active_ratio")) == count


@pytest.mark.parametrize("card, source", [(H100, "gpm"), (T4, "dcgm")])
def test_parked_hollow_and_working(agent, card, source):
    write_process(agent.proc, 100, "python3")
    agent.show({**card, "processes": [process(100, 448)]}, {**card, **ONE_BLOCK}, {**card, **TRAINING, "watts": 65})
    with agent.running():
        page = agent.until(profiled(3))
    assert [value for _, value in page.all("gpu_residency_ratio")] == [0, 1, 0.98]
    assert [value for _, value in page.all("gpu_sm_active_ratio")] == [0, 0.008, 0.85]
    assert page.value("gpu_memory_used_bytes", gpu_uuid=uuid(0), gpu_model=card["model"]) == 448 << 20
    for name, value in {"tensor_active": 0.6, "sm_occupancy": 0.3, "dram_active": 0.4}.items():
        assert page.value(f"gpu_{name}_ratio", gpu_index=2) == value
    assert len(page.all("gpu_profiling_info", source=source)) == 3
    assert page.problems() == []
    assert agent.dcgm_calls() == (["start embedded"] if source == "dcgm" else [])


def test_health_is_in_base_units_and_what_is_unsupported_is_absent(agent):
    agent.show({**H100, "throttle": 4, "ecc_corrected": 7, "remapped_rows": 2, "nvlinks_down": 1, "nvlink_kib": 3,
                "pcie_mib": 5, "encoder": 0.25}, T4)
    with agent.running():
        page = agent.until(lambda page: profiled(2)(page)
                           and page.value("gpu_throttled_seconds_total", gpu_index=0, reason="power_cap"))
        agent.until(lambda page: page.value("gpu_power_watts", gpu_index=0) == approx(72, rel=0.1))
    for name, labels, value in [
            ("power_limit_watts", {}, 700), ("temperature_celsius", {}, 41), ("memory_temperature_celsius", {}, 48),
            ("clock_hertz", {"clock": "sm"}, 1.41e9), ("ecc_errors_total", {"kind": "corrected"}, 7),
            ("remapped_rows_total", {"kind": "uncorrected"}, 2), ("nvlinks", {"state": "up"}, 17),
            ("pcie_lanes", {}, 16), ("nvlink_sent_bytes_total", {}, 3072), ("pcie_sent_bytes_per_second", {}, 5 << 20),
            ("encoder_ratio", {}, 0.25), ("throttled_seconds_total", {"reason": "power_brake"}, 0)]:
        assert page.value("gpu_" + name, gpu_index=0, gpu_node="node-a", **labels) == value, name
    for name in ("jpeg_ratio", "remapped_rows_total", "nvlinks", "memory_temperature_celsius"):
        assert page.all("gpu_" + name, gpu_index=1) == [], name


def test_bursts_between_readings_count(agent):
    agent.show({**H100, "residency": 1, "sm": 0.5, "burst_ms": 200})
    with agent.running(interval="1s", window="2s"):
        page = agent.until(lambda page: (page.value("gpu_measured_seconds_total", signal="sm_active") or 0) > 4)
    for signal, mean in {"residency": 0.2, "sm_active": 0.1}.items():
        busy, measured = (page.value(f"gpu_{name}_seconds_total", signal=signal) for name in ("busy", "measured"))
        assert busy / measured == approx(mean, rel=0.3)


def test_impossible_values_are_left_out(agent):
    agent.show({**T4, "residency": 19.8, "sm": 1.294, "tensor": 0.5})
    with agent.running():
        page = agent.until(lambda page: page.all("gpu_tensor_active_ratio"))
    assert page.all("gpu_sm_active_ratio") == page.all("gpu_residency_ratio") == []


def test_xids_are_counted_each_time(agent):
    agent.show(H100)
    with agent.running():
        agent.until(lambda page: page.value("gpu_xids_total") == 0)
        agent.show({**H100, "xids": "13,31,13,"})
        page = agent.until(lambda page: page.value("gpu_xids_total") == 3)
        agent.until_logged("GPU 0: XID 31")
    assert [(labels["xid"], value) for labels, value in page.all("gpu_xid_events_total")] == [("13", 2), ("31", 1)]


@pytest.mark.parametrize("card", [H100, A100])
def test_mig_instances_follow_repartitioning(agent, card):
    agent.show({**card, "instances": [instance(2, "3g.20gb", 0, **TRAINING), instance(9, "1g.5gb", 6, **ONE_BLOCK)]})
    with agent.running():
        page = agent.until(profiled(2))
        assert page.value("gpu_sm_active_ratio", mig_instance=2, mig_profile="3g.20gb", gpu_uuid=uuid(0)) == 0.85
        assert page.value("gpu_residency_ratio", mig_instance=9) == 1
        assert page.all("gpu_residency_ratio", mig_instance="") == []
        assert len(page.all("gpu_power_watts")) == len(page.all("gpu_power_watts", mig_instance="")) == 1

        agent.show({**card, "instances": [instance(0, "7g.40gb", 0, sm=0.3)]})
        page = agent.until(lambda page: page.value("gpu_sm_active_ratio", mig_instance=0) == 0.3)
        assert {labels.get("mig_instance") for _, labels, _ in page.samples} == {None, "0"}

        agent.show({**card, **TRAINING})
        page = agent.until(lambda page: page.value("gpu_sm_active_ratio", mig_instance="") == 0.85)
        assert "mig_instance" not in page.text


@pytest.mark.parametrize("flags, dcgm, reason, logged", [
    ({"dcgm_library": "/nonexistent/libdcgm.so.4"}, {}, "no_library", "cannot find /nonexistent/libdcgm.so.4"),
    ({"dcgm_library": "off"}, {}, "off", "turned off"),
    ({}, {"watch_error": -34}, "in_use", "--dcgm-exporter"),
    ({}, {"watch_error": -29}, "denied", "SYS_ADMIN"),
    ({}, {"blank": 1}, "no_values", "no current value"),
    ({}, {"age_seconds": 600}, "no_values", "no current value"),
    ({"stall_timeout": "1s"}, {"hang": 1}, "hung", "DCGM has stopped answering"),
])
def test_without_profiling_the_reason_is_given_and_nothing_reads_zero(agent, flags, dcgm, reason, logged):
    agent.show({**T4, **TRAINING}, dcgm=dcgm)
    with agent.running(**flags):
        page = agent.until(lambda page: page.problems() == [("profiling", reason)] and page.all("gpu_residency_ratio"))
        agent.until_logged(logged)
    assert "sm_active" not in page.text and "tensor_active" not in page.text


def test_a_host_engine_that_restarts_is_found_again(agent):
    agent.show({**T4, **TRAINING})
    with agent.running(dcgm_host="127.0.0.1:5555"):
        agent.until(profiled(1))
        agent.show({**T4, **TRAINING}, dcgm={"error": -21})
        agent.until(profiled(0))
        agent.show({**T4, **TRAINING})
        agent.until(profiled(1))
    assert set(agent.dcgm_calls()) == {"connect 127.0.0.1:5555"}


@contextlib.contextmanager
def exporter(text):
    class Page(Handler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

    with handling(Page) as url:
        yield url + "/metrics"


def test_sm_activity_from_an_existing_exporter(agent):
    agent.show({**T4, "residency": 0.9}, T4)
    with contextlib.ExitStack() as serving:
        url = serving.enter_context(exporter(f'DCGM_FI_PROF_SM_ACTIVE{{gpu="7",UUID="{uuid(0)}"}} 0.42\n'
                                             f'DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{{gpu="0",UUID="{uuid(1)}"}} 0.1\n'))
        with agent.running(dcgm_exporter=url):
            page = agent.until(lambda page: page.value("gpu_sm_active_ratio", gpu_index=0) == 0.42
                               and page.problems(gpu_index=1))
            assert page.problems(gpu_index=1) == [("profiling", "not_exported")]
            serving.close()
            agent.until(lambda page: page.problems() == [("profiling", "unreachable")] and profiled(0)(page))
    assert agent.dcgm_calls() == []


def test_profiling_pauses_and_resumes(agent):
    agent.show({**T4, **TRAINING}, {**H100, **TRAINING})
    with agent.running():
        agent.until(profiled(2))
        assert agent.run(pause="30m").stdout.startswith("Profiling is paused until 20")
        page = agent.until(lambda page: profiled(0)(page) and "pause" in agent.dcgm_calls())
        assert page.problems() == [("profiling", "paused")]
        assert page.value("gpu_residency_ratio", gpu_index=0) == 0.98
        assert agent.run(resume=True).returncode == 0
        agent.until(profiled(2))
    assert agent.dcgm_calls() == ["start embedded", "pause", "resume"]


def test_promtool_accepts_the_page_and_the_manual_lists_every_metric(agent):
    write_process(agent.proc, 100, 'odd"na\\me')
    agent.show({**H100, **TRAINING, "processes": [process(100, 448)]},
               {**A100, "instances": [instance(1, "3g.20gb", 0)]}, {**T4, "error": 15})
    with agent.running(kubelet_socket=agent.folder / "none", push=f"http://{agent.address}/",
                       spool_dir=agent.folder / "spool"):
        page = agent.until(lambda page: profiled(2)(page) and page.owners())
    check = subprocess.run([PEERS / "promtool", "check", "metrics"], input=page.text, capture_output=True, text=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    manual = (ROOT / "docs" / "agent-metrics.md").read_text()
    assert {name for name, _, _ in page.samples if f"`{name}`" not in manual} == set()


def test_dcgm_names_have_its_labels_and_units(agent):
    write_process(agent.proc, 100, "python3", cgroup="0::/system.slice/slurmstepd.scope/job_77/step_0")
    agent.show({**T4, **TRAINING, "processes": [process(100, 448)]},
               {**A100, "instances": [instance(1, "3g.20gb", 0, sm=0.5)]})
    with agent.running(dcgm_names=True):
        page = agent.until(lambda page: profiled(2)(page) and page.owners())
    card = {"gpu": 0, "UUID": uuid(0), "modelName": "Tesla T4", "Hostname": "node-a", "device": "nvidia0",
            "hpc_job": 77}
    for name, value in {"DEV_GPU_UTIL": 98, "DEV_FB_USED": 448, "DEV_FB_FREE": 15360 - 430 - 448, "DEV_SM_CLOCK": 1410,
                        "PROF_PIPE_TENSOR_ACTIVE": 0.6, "DEV_XID_ERRORS": 0}.items():
        assert page.value("DCGM_FI_" + name, **card) == value, name
    assert page.value("DCGM_FI_PROF_SM_ACTIVE", GPU_I_ID=1, GPU_I_PROFILE="3g.20gb") == 0.5
    assert page.all("DCGM_FI_DEV_GPU_UTIL", gpu=1) == []
