"""Remedies fit the distribution, the kernel driver and the user. Each test dresses the machine up as another, in
namespaces of its own."""
import subprocess

import pytest

from beds import ZEPROF, NoGpu, Simulator, missing, program

METRICS = "intel-metrics-discovery intel-metrics-library"
RELEASES = {
    "ubuntu": ('ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"', f"apt install {METRICS}", "apt install libze1"),
    "rocky": ('ID="rocky"\nID_LIKE="rhel centos fedora"', f"dnf install {METRICS}", "dnf install level-zero"),
    "rhel": ('VERSION_ID="9.4"\nID="rhel"', f"dnf install {METRICS}", "dnf install level-zero"),
    "sles": ('ID="sles"\nID_LIKE="suse"', f"zypper install {METRICS}", "zypper install level-zero"),
    "leap": ("ID='opensuse-leap'\nID_LIKE='suse opensuse'", f"zypper install {METRICS}", "zypper install level-zero"),
    "arch": ("ID=arch", "install Intel's Metrics Discovery and Metrics Library", "install the Level Zero loader"),
    "none": ("", "install Intel's Metrics Discovery and Metrics Library", "install the Level Zero loader"),
}
SETTINGS = {"xe": "dev.xe.observation_paranoid", "i915": "dev.i915.perf_stream_paranoid"}
LAUNCH_LOOP = "programs/launch-loop"


def dressed_up(lab, command, script="", release="ID=debian", user=0, groups="users:x:1000:"):
    """`command`, after `script`, as `user` with no capabilities unless that is root."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        missing("a user namespace")
    (lab.folder / "os-release").write_text(release + "\n")
    (lab.folder / "group").write_text(groups + "\n")
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", f"""
        mount --bind os-release /etc/os-release; mount --bind group /etc/group
        {script}
        exec unshare --map-user={user} --map-group={user} "$@"
        """, "sh", *command]


def record(lab, scenario, **machine):
    bed = Simulator(f"[metrics]\n{scenario}", options=("--machine", lab.folder / "machine"))
    run = lab.run(dressed_up(lab, [ZEPROF, "record", "--", program(LAUNCH_LOOP), 10], **machine), bed)
    return "\n".join(run.messages) + "\n"


@pytest.mark.parametrize("name", RELEASES)
def test_packages_are_the_distributions(lab, name):
    release, metrics, loader = RELEASES[name]
    assert f"repository: {metrics}\n" in record(lab, "library=false", release=release)
    (lab.folder / "libze_loader.so.1").write_text("not a library")
    doctor = lab.run(dressed_up(lab, [ZEPROF, "doctor"], release=release), NoGpu(),
                     env={"LD_LIBRARY_PATH": lab.folder}, status=1)
    assert f": {loader}\n" in doctor.stdout


@pytest.mark.parametrize("user, groups, start", [
    (0, "root:x:0:", ""), (1000, "wheel:x:1000:", "sudo "), (1000, "sudo:x:1000:", "sudo "),
    (1000, "wheel:x:10:\nsudoers-to-be:x:1000:", "ask an administrator to run: ")])
def test_a_user_without_root_is_told_what_to_ask_for(lab, user, groups, start):
    assert f"repository: {start}apt install {METRICS}\n" in record(lab, "library=false", user=user, groups=groups)


def on_kernel_driver(lab, driver, paranoid):
    """A script that binds the simulated GPU to `driver`, with the other one loaded too."""
    listing = lab.run([ZEPROF, "list", "--format", "json"], Simulator(options=("--machine", lab.folder / "machine")))
    address = listing.stdout.split('"pci_address": "')[1].split('"')[0]
    return (f"mount -t tmpfs none /sys/bus; mkdir -p /sys/bus/pci/drivers/{driver}/{address}\n"
            "mount -t tmpfs none /proc/sys/dev; mkdir -p /sys/bus/pci/drivers/xe /sys/bus/pci/drivers/i915\n"
            f"mkdir /proc/sys/dev/{driver}; echo {paranoid} > /proc/sys/{SETTINGS[driver].replace('.', '/')}")


@pytest.mark.parametrize("driver, other", [("xe", "i915"), ("i915", "xe")])
def test_only_the_setting_of_the_gpus_kernel_driver_is_named(lab, driver, other):
    said = record(lab, "permission=false", script=on_kernel_driver(lab, driver, 1), user=1000)
    assert f"{SETTINGS[driver]} is 1" in said and SETTINGS[other] not in said
    assert f"to allow them: ask an administrator to run: sysctl {SETTINGS[driver]}=0\n" in said


@pytest.mark.parametrize("driver, files", [("xe", "xe_oa"), ("i915", "i915_perf")])
def test_the_holder_is_looked_for_among_the_kernel_drivers_files(lab, driver, files):
    assert f"lsof | grep -E '{files}|eu_stall'" in record(lab, "held=true", script=on_kernel_driver(lab, driver, 0))


def test_a_user_who_may_not_open_the_gpu_is_named_in_the_request(lab):
    script = ("mount -t tmpfs none /sys/class; mkdir -p /sys/class/drm/renderD128/device\n"
              "echo 0x8086 > /sys/class/drm/renderD128/device/vendor\n"
              "mount -t tmpfs none /dev; mkdir /dev/dri; touch /dev/dri/renderD128; chmod 0 /dev/dri/renderD128")
    doctor = lab.run(dressed_up(lab, [ZEPROF, "doctor"], script, user=65534, groups="render:x:65534:"), NoGpu(),
                     status=1)
    assert "ask an administrator to run: usermod -aG render nobody, then log in again" in doctor.stdout
