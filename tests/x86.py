"""Check that x86-64, under emulation, gives the records that this machine gives.

    python -m tests.x86 FOLDER

FOLDER keeps an x86-64 Python, its packages and its compiled kernels for the next time.
"""

import hashlib
import importlib.metadata
import itertools
import os
import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support import ROOT, SHARED, bam_records, vcf_records

DATA = SHARED / "data/real/hg002"
QEMU = "qemu-x86_64-static"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
GLIBC = 28  # the minor version

# The process that makes the results says itself what it runs on, and compiles for.
RUN_GPFDASK = """
import pathlib, platform, llvmlite.binding, gpfdask.cli
pathlib.Path("machine").write_text(f"{platform.machine()} {llvmlite.binding.get_process_triple()}")
gpfdask.cli.main()
"""


def main(folder):
    check_needs()
    python = emulated_python(folder)
    copy_source(folder / "source")
    native = run(folder / "native", [sys.executable])
    emulated = run(folder / "emulated", python)
    machines = [(side / "machine").read_text() for side in (native, emulated)]
    print("Native: {}\nEmulated: {}".format(*machines))
    if "x86_64" in machines[0] or machines[1].count("x86_64") != 2:
        sys.exit("The runs were not on this machine and on x86-64.")
    if problems := differences(native, emulated):
        sys.exit("\n".join([*problems, f"The results are in {native} and {emulated}."]))
    print("x86-64 gives the same records and the same index.")


def check_needs():
    needs = {
        "a machine that is not x86-64 itself": platform.machine() != "x86_64",
        f"the program {QEMU} (Debian's qemu-user-static)": shutil.which(QEMU),
        "the program micromamba": shutil.which("micromamba"),
        f"the reads in {DATA}": DATA.is_dir(),
    }
    if lacking := [what for what, found in needs.items() if not found]:
        sys.exit(f"The comparison with x86-64 needs {', and '.join(lacking)}.")


def emulated_python(folder):
    """Install an x86-64 Python with our packages' versions, and return the command for it."""
    prefix, packages = folder / f"python{PYTHON}", folder / "packages"
    conda = [f"python={PYTHON}", f"sysroot_linux-64=2.{GLIBC}", "libstdcxx", "libgcc", "zlib"]
    install(
        prefix,
        ["micromamba", "create", "--quiet", "--yes", "--platform=linux-64", "-c", "conda-forge"],
        [f"--prefix={prefix}", *conda],
    )
    versions = sorted({f"{it.name}=={it.version}\n" for it in importlib.metadata.distributions()})
    (folder / "versions.txt").write_text("".join(versions))
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, GLIBC + 1))]
    install(
        packages,
        [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"],
        [
            f"--target={packages}",
            f"--constraint={folder / 'versions.txt'}",
            "--only-binary=:all:",
            *(f"--platform={tag}_x86_64" for tag in tags),
            *tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"],
        ],
        versions,
    )
    return [
        *(QEMU, "-cpu", "max", "-L", prefix / "x86_64-conda-linux-gnu/sysroot"),
        *("-E", f"LD_LIBRARY_PATH={prefix / 'lib'}"),
        *("-E", f"PYTHONPATH={os.pathsep.join(map(str, [folder / 'source', packages]))}"),
        # With AVX2, NumPy's own sort returns unsorted arrays under qemu 7.2.
        *("-E", "NPY_DISABLE_CPU_FEATURES=X86_V3"),
        prefix / f"bin/python{PYTHON}",
    ]


def install(target, installer, arguments, *versions):
    """Make the target anew, unless it was made with the same arguments and versions."""
    stamp = target / "request"
    digest = hashlib.sha256(repr((arguments, *versions)).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing {target}", flush=True)
    shutil.rmtree(target, ignore_errors=True)
    environment = os.environ | {"CONDA_OVERRIDE_GLIBC": f"2.{GLIBC}"}
    subprocess.run([*installer, *arguments], env=environment, check=True)
    stamp.write_text(digest)


def copy_source(copy):
    """A compiled kernel is kept for its file's path, so every checkout runs from this copy."""
    shutil.rmtree(copy, ignore_errors=True)
    for package in (ROOT / "gpfdask", ROOT / "widgets/gpfdask_widgets"):
        shutil.copytree(package, copy / package.name)
    (about := copy / "gpfdask.dist-info").mkdir()  # for its version
    (about / "METADATA").write_text(
        importlib.metadata.distribution("gpfdask").read_text("METADATA")
    )


def run(side, python):
    """Call the reads in a new folder, with an index of its own."""
    shutil.rmtree(side, ignore_errors=True)
    side.mkdir(parents=True)
    shutil.copyfile(DATA / "ref.fa", side / "ref.fa")
    own = {"PYTHONPATH": side.with_name("source"), "GPFDASK_CACHE": side.with_name("cache")}
    command = [*python, "-c", RUN_GPFDASK, "run", "-r", "ref.fa", "--cores=2", "--sample=HG002"]
    command += ["-1", DATA / "reads_1.fq.gz", "-2", DATA / "reads_2.fq.gz"]
    command += ["--known-sites", DATA / "known.vcf.gz"]
    command += ["-o", "results", "--gvcf", "--keep-bam"]
    print(f"Running in {side}", flush=True)
    subprocess.run(command, cwd=side, env={**os.environ, **own}, check=True)
    return side


COMPARED = {
    "results/variants.vcf.gz": vcf_records,
    "results/*.g.vcf.gz": vcf_records,
    "results/*.bam": bam_records,
    "ref.fa.gpfdask/**/*.l2b": Path.read_bytes,
    "ref.fa.gpfdask/**/*.mbw": Path.read_bytes,
}


def differences(native, emulated):
    """Say where the two sides' files first differ. An absent or empty file is a fault too."""
    problems = []
    for pattern, read in COMPARED.items():
        found = [list(side.glob(pattern)) for side in (native, emulated)]
        if [len(paths) for paths in found] != [1, 1]:
            problems.append(f"{pattern}: each side should have one such file")
            continue
        ours, theirs = (read(path) for (path,) in found)
        unit = "byte" if isinstance(ours, bytes) else "record"
        if not ours:
            problems.append(f"{pattern}: it has no {unit}s")
        elif ours == theirs:
            print(f"{pattern}: {len(ours):,} {unit}s are the same")
        else:
            pairs = enumerate(itertools.zip_longest(ours, theirs), 1)
            number, (one, other) = next(it for it in pairs if it[1][0] != it[1][1])
            problems.append(f"{pattern}: {unit} {number:,} differs\n  {one}\n  {other}")
    return problems


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
