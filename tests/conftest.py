import signal

import pytest
from hypothesis import settings

import gpfdask as gpf
from tests.mapped_reads import Mapped, write_mapped
from tests.odd_fastq import write_odd_fastq
from tests.support import DRAWN_AND_REAL, ROOT, released_files, shared

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def client():
    """One in-process cluster of two threads."""
    with gpf.local_client(cores=2) as client:
        yield client


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return released_files(tmp_path_factory.mktemp("release"))


@pytest.fixture(params=["today", pytest.param("released", marks=pytest.mark.full)])
def manual(request):
    """The folder with the README and docs/: today's, and then the last release's."""
    return ROOT if request.param == "today" else request.getfixturevalue("release")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A simulated sample of 60 kb on three contigs. Tests only read its files."""
    return gpf.DemoSample.simulate(tmp_path_factory.mktemp("sample"), scale=0.3)


@pytest.fixture(scope="session", params=DRAWN_AND_REAL)
def sequenced(request, sample):
    """A reference and a pair of FASTQ files. Build indexes only beside a copy of the reference."""
    if request.param == "drawn":
        return sample.reference, [sample.first, sample.second]
    folder = shared("data/real/hg002")
    return folder / "ref.fa", [folder / f"reads_{mate}.fq.gz" for mate in (1, 2)]


@pytest.fixture(scope="session", params=DRAWN_AND_REAL)
def odd_fastq(request, tmp_path_factory):
    """A folder of FASTQ files in many dialects. Tests only read them."""
    if request.param == "drawn":
        return write_odd_fastq(tmp_path_factory.mktemp("fastq"))
    return shared("data/fastq")


@pytest.fixture(scope="session", params=DRAWN_AND_REAL)
def mapped(request, tmp_path_factory):
    """A reference and a sorted BAM file that gpfdask had no part in. Tests only read them."""
    if request.param == "drawn":
        return write_mapped(tmp_path_factory.mktemp("mapped"))
    return Mapped(
        shared("data/real/hg002/ref.fa"), shared("data/vectors/base_recalibrator/input.bam")
    )
