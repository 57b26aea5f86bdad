import subprocess
import sys
from pathlib import Path

from connector.system import linux
from connector.system.linux import Cgroup


def machine(root, cgroup, mounts, files):
    """A /proc and a cgroup tree, as the kernel would show them."""
    mountinfo = "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n" + "".join(
        f"36 27 0:32 {top} {root / folder} rw,relatime shared:9 - {kind} cgroup {options}\n"
        for top, folder, kind, options in mounts
    )
    files = files | {"proc/self/cgroup": cgroup, "proc/self/mountinfo": mountinfo}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n" if isinstance(text, int) else text)
    return root / "proc"


def test_version_2_reports_each_limit_around_us_and_not_the_cache(tmp_path):
    proc = machine(
        tmp_path,
        "0::/team/app/bot\n",
        [("/", "cg", "cgroup2", "rw")],
        {
            "cg/team/app/bot/memory.max": 1000,
            "cg/team/app/bot/memory.current": 900,
            "cg/team/app/bot/memory.stat": "anon 400\nactive_file 200\ninactive_file 300\n",
            "cg/team/app/bot/memory.events": "oom 5\noom_kill 2\n",
            "cg/team/app/memory.max": "max\n",
            "cg/team/app/memory.current": 900,
            "cg/team/memory.max": 5000,
            "cg/team/memory.current": 4900,
            "proc/vmstat": "oom_kill 70\n",
        },
    )
    assert linux.limited_cgroups(proc) == [Cgroup(1000, 400), Cgroup(5000, 4900)]
    assert linux.oom_kills(proc) == 2


def test_version_1_is_found_beside_an_empty_version_2(tmp_path):
    proc = machine(
        tmp_path,
        "4:memory:/jobs/bot\n1:cpu,cpuacct:/\n0::/\n",
        [("/", "unified", "cgroup2", "rw"), ("/", "cg", "cgroup", "rw,memory")],
        {
            "cg/jobs/bot/memory.limit_in_bytes": 9223372036854771712,
            "cg/jobs/bot/memory.usage_in_bytes": 10,
            "cg/jobs/bot/memory.oom_control": "under_oom 0\noom_kill 3\n",
            "cg/jobs/memory.limit_in_bytes": 1000,
            "cg/jobs/memory.usage_in_bytes": 800,
            "cg/jobs/memory.stat": "inactive_file 1\ntotal_inactive_file 300\n",
        },
    )
    assert linux.limited_cgroups(proc) == [Cgroup(1000, 500)]
    assert linux.oom_kills(proc) == 3


def test_a_container_sees_its_cgroup_at_the_top_of_the_mount(tmp_path):
    proc = machine(
        tmp_path,
        "4:memory:/docker/abc\n",
        [("/docker/abc", "cg", "cgroup", "rw,memory")],
        {"cg/memory.limit_in_bytes": 1000, "cg/memory.usage_in_bytes": 100},
    )
    assert linux.limited_cgroups(proc) == [Cgroup(1000, 100)]


def test_without_cgroups_the_machine_counts_the_kills(tmp_path):
    assert linux.oom_kills(machine(tmp_path, "", [], {"proc/vmstat": "oom_kill 7\n"})) == 7


def test_all_of_it_is_harmless_where_there_is_no_proc(tmp_path):
    linux.prefer_as_oom_victim(1, tmp_path)
    assert linux.limited_cgroups(tmp_path) == []
    assert linux.oom_kills(tmp_path) is None
    assert list(tmp_path.iterdir()) == []


def test_a_preferred_victim_ranks_above_us():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        linux.prefer_as_oom_victim(child.pid)
        if sys.platform == "linux":
            assert Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n"
        assert child.poll() is None
