import pytest

from numfuse.backends.cpu import machine


@pytest.mark.parametrize(
    ("absent", "level"),
    [("", "avx512"), ("X86_V4", "avx2"), ("AVX512F", "avx2"), ("FMA3", "x86-64"), ("X86_V3", "x86-64")],
)
def test_level_follows_numpys_features(absent, level):
    names = ("AVX2", "FMA3", "F16C", "BMI2", "X86_V3", "AVX512F", "AVX512_SKX", "X86_V4")
    assert machine.x86_level({name: name != absent for name in names}).name == level


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/", {}, None),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/box", {"pod/cpu.max": "300000 100000", "pod/box/cpu.max": "800000 100000"}, 3),
        ("0::/seen/from/outside", {"cpu.max": "5000 100000"}, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("2:pids:/\n1:cpu,x:/a", {"cpu,x/a/cpu.cfs_quota_us": "400\n", "cpu,x/a/cpu.cfs_period_us": "100\n"}, 4),
    ],
)
def test_cpu_quota(tmp_path, memberships, files, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.cpu_quota(memberships, str(tmp_path)) == cores
