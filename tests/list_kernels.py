"""Write gpfdask/jit/listed.jsonl from the kernels that the ready pipelines call on the demo.

python -m tests.list_kernels [FILE]
"""

import json
import sys
import tempfile
from pathlib import Path

import gpfdask as gpf
from gpfdask.jit import Kernel
from gpfdask.jit.cache import spelled
from gpfdask.jit.listed import LIST


def run_pipelines(sample, out):
    """Run each in turn, and then yield its name."""
    reference, reads, gvcf = sample.reference, (sample.first, sample.second), out / "demo.g.vcf.gz"
    known = {"known_sites": [sample.known_sites]}
    with gpf.local_client(cores=1) as client:
        for make in (
            lambda: gpf.germline(reference, *reads, output=out, keep="bam", **known),
            lambda: gpf.call(reference, out / "demo.bam", gvcf, gvcf=True),
            lambda: gpf.genotype(reference, [gvcf], out / "joint.vcf.gz"),
        ):
            (pipeline := make()).run(client)
            yield pipeline.name


def called_kernels(folder):
    """The names of the pipelines that call each kernel with each signature."""
    compile_or_load, kernels, calls, users = Kernel.compile, set(), [], {}

    def noting(kernel, signature):
        kernels.add(kernel)
        if not any(other.is_compiling for other in kernels):  # else it is linked into that one
            calls.append((kernel.__module__, kernel.__qualname__, json.dumps(spelled(signature))))
        return compile_or_load(kernel, signature)

    Kernel.compile = noting
    for pipeline in run_pipelines(gpf.DemoSample.simulate(folder), folder / "out"):
        for call in calls:
            users.setdefault(call, set()).add(pipeline)
        calls.clear()
        for kernel in kernels:
            kernel._reset_overloads()  # so that its next call is seen
    return users


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rows = [
            [module, name, sorted(users), json.loads(arguments)]
            for (module, name, arguments), users in called_kernels(Path(temporary)).items()
        ]
    path = Path(sys.argv[1]) if sys.argv[1:] else LIST
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
