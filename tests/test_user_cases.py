"""Files as users bring them, through the whole pipeline."""

import gzip
import json
import shutil
from collections import Counter
from typing import NamedTuple

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.formats.fastq import repeats
from gpfdask.reads.genome import COMPLEMENT
from gpfdask.workflows import simulation
from tests.support import bam_records, vcf_records

ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC" + "ATCTCGTATGCCGTCTTCTGCTTG" + "A" * 10 + "G" * 99


class Read(NamedTuple):
    name: str
    seq: str
    qual: str

    def cut(self, length, tail=""):
        seq = (self.seq[:length] + tail)[: len(self.seq)]
        return self._replace(seq=seq, qual=self.qual[: len(seq)])


class Person:
    """Two contigs with some twenty variants, and the means to sequence and to call them."""

    def __init__(self, folder, client):
        self.folder, self.client, rng = folder, client, np.random.default_rng(8)
        self.contigs = simulation.random_genome(rng, {"chr1": 9_000, "chrX": 4_000})
        self.variants = simulation.random_variants(rng, self.contigs)
        self.reference = simulation.write_fasta(folder / "ref.fa", self.contigs)
        self.known = simulation.write_vcf(folder / "known.vcf", self.contigs, self.variants)
        self.truth = [(*v.record(self.contigs), sum(v.genotype)) for v in self.variants]
        self.pairs = self.sequence()

    def sequence(self, length=150, depth=40, seed=1):
        paths = [self.folder / f"{side}.fq" for side in (1, 2)]
        rng = np.random.default_rng(seed)
        simulation.write_reads(rng, paths, self.contigs, self.variants, depth, length)
        return list(zip(*map(read_fastq, paths), strict=True))

    def run(self, folder, *files, reference=None, **settings):
        """Return run.json."""
        settings = {"known_sites": self.known, "output": folder / "out"} | settings
        gpf.germline(reference or self.reference, *files, **settings).run(self.client)
        return json.loads((folder / "out" / "run.json").read_bytes())


@pytest.fixture(scope="module")
def person(tmp_path_factory, client):
    return Person(tmp_path_factory.mktemp("person"), client)


def read_fastq(path):
    with pysam.FastxFile(str(path)) as file:
        return [Read(read.name, read.sequence, read.quality) for read in file]


def write_fastq(path, reads):
    path.write_text("".join(f"@{name}\n{seq}\n+\n{qual}\n" for name, seq, qual in reads))
    return path


def write_pairs(folder, pairs, stem="s"):
    sides = enumerate(zip(*pairs, strict=True), 1)
    return [write_fastq(folder / f"{stem}_{side}.fq", reads) for side, reads in sides]


def calls(folder):
    with pysam.VariantFile(str(folder / "out" / "variants.vcf.gz")) as file:
        return [(r.chrom, r.pos, r.ref, *r.alts, sum(r.samples[0]["GT"])) for r in file]


def kept(folder, name="s"):
    return [line.split("\t") for line in bam_records(folder / "out" / f"{name}.bam")]


def reverse_complement(seq):
    return COMPLEMENT[np.frombuffer(seq.encode(), np.uint8)][::-1].tobytes().decode()


def read_through(read, size):
    """The pair of a fragment that is only the read's first bases."""
    mate = read._replace(seq=reverse_complement(read.seq[:size]).ljust(len(read.seq)))
    return read.cut(size, ADAPTER), mate.cut(size, ADAPTER)


def single_end(person):
    return [[read] for read, _ in person.sequence(depth=80)]


def long_mates(person):
    return person.sequence(length=250)


def trimmed(person):
    """Some reads are cut to nothing."""
    rng = np.random.default_rng(1)
    return [[read.cut(rng.integers(-10, 300).clip(0)) for read in pair] for pair in person.pairs]


def poly_g(person):
    """A two-colour sequencer calls G with confidence once the signal has gone."""
    pairs = enumerate(person.pairs)
    return [
        (one, other.cut(n % 151 if n % 3 == 0 else 150, "G" * 150)) for n, (one, other) in pairs
    ]


@pytest.mark.parametrize("library", [single_end, long_mates, trimmed, poly_g])
def test_each_kind_of_library_gives_the_true_variants(person, library, tmp_path):
    templates = library(person)
    counts = person.run(tmp_path, *write_pairs(tmp_path, templates))["counts"]
    assert calls(tmp_path) == person.truth
    assert counts["call"]["primary_reads_in"] == sum(map(len, templates))


def test_adapters_give_no_variants_and_their_rate_is_reported(person, tmp_path):
    pairs = person.sequence(depth=80)
    pairs[::2] = [read_through(read, 60 + n % 80) for n, (read, _) in enumerate(pairs[::2])]
    counts = person.run(tmp_path, *write_pairs(tmp_path, pairs))["counts"]
    assert calls(tmp_path) == person.truth
    assert counts["align"]["read_through_fraction"] == pytest.approx(0.5, abs=0.02)


def test_pairs_among_single_reads_stay_pairs_in_any_chunks(person, tmp_path):
    templates = [pair[: 1 if number % 7 == 0 else 2] for number, pair in enumerate(person.pairs)]
    path = write_fastq(tmp_path / "s.fq", [read for template in templates for read in template])
    record = person.run(tmp_path, path, keep="bam", chunk_bases=1)
    is_paired = {row[0]: int(row[1]) & 1 for row in kept(tmp_path)}
    assert is_paired == {template[0].name: len(template) - 1 for template in templates}
    assert calls(tmp_path) == person.truth
    assert "have none beside them" in record["notes"][0]


def test_duplicates_are_found_across_lanes_but_not_across_libraries(person, tmp_path):
    rows = ["sample,library,lane,fastq_1,fastq_2"]
    for lane, library in enumerate("aab"):
        pairs = [[read._replace(name=f"{lane}{read.name}") for read in p] for p in person.pairs]
        first, second = write_pairs(tmp_path, pairs, f"lane{lane}")
        rows.append(f"s,{library},{lane},{first.name},{second.name}")
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    person.run(tmp_path, samplesheet=tmp_path / "sheet.csv", keep="bam")
    fresh = Counter(row[0][0] for row in kept(tmp_path) if not int(row[1]) & 0xD00)
    assert fresh["0"] + fresh["1"] == fresh["2"] > len(person.pairs)
    with pysam.AlignmentFile(str(tmp_path / "out" / "s.bam")) as file:
        assert len({group["PU"] for group in file.header.to_dict()["RG"]}) == 3
    assert calls(tmp_path) == person.truth


def test_a_lane_that_was_joined_to_itself_is_refused(person, tmp_path):
    with pytest.raises(
        gpf.InputError, match=r"read SIM:\S+ of read group s.1 is in the file twice"
    ):
        person.run(tmp_path, *write_pairs(tmp_path, person.pairs * 2), skip=["markdup"])


def test_a_lane_that_is_listed_in_two_forms_is_refused(person, tmp_path):
    first, _ = write_pairs(tmp_path, person.pairs)
    (tmp_path / "copy.fq.gz").write_bytes(gzip.compress(first.read_bytes()))
    (tmp_path / "sheet.csv").write_text("sample,fastq_1\ns,s_1.fq\ns,copy.fq.gz\n")
    with pytest.raises(gpf.InputError, match=r"copy.fq.gz: read .* is in \S*s_1.fq too"):
        person.run(tmp_path, samplesheet=tmp_path / "sheet.csv")


@pytest.mark.parametrize("chunk_bases", [1, None])
def test_one_stray_copy_is_named_in_any_chunks(person, tmp_path, monkeypatch, chunk_bases):
    monkeypatch.setattr(repeats, "SHORTEST_TELLING", 1000)  # as if the sample had missed it
    files = write_pairs(tmp_path, [*person.pairs, person.pairs[0]])
    with pytest.raises(gpf.InputError, match=f"{person.pairs[0][0].name} of read group s.1 is in"):
        person.run(tmp_path, *files, chunk_bases=chunk_bases)


def test_a_stage_that_loses_a_read_stops_the_run(client, sample, tmp_path, monkeypatch):
    def lossy(process, partition):
        return partition.reads.slice(0, partition.reads.size // 2)

    monkeypatch.setattr(gpf.IndelRealignProcess, "transform", lossy)
    with pytest.raises(RuntimeError, match="'realign' was given"):
        gpf.germline(sample.reference, sample.first, sample.second, output=tmp_path).run(client)
    assert not (tmp_path / "variants.vcf.gz").exists()


def test_bad_intervals_are_named_before_the_reads_are_scanned(client, sample, tmp_path):
    (bed := tmp_path / "a.bed").write_text("nowhere 1 2")
    pipeline = gpf.germline(sample.reference, sample.first, sample.second, intervals=bed)
    with pytest.raises(gpf.InputError, match="no contig 'nowhere'"):
        pipeline.run(client)
    assert not any("FASTQ" in step.name for step in pipeline.record.steps)


def test_the_ledger_follows_every_read_though_intervals_limit_the_calls(person, tmp_path):
    contig, pos, *_ = target = person.truth[1]
    after = person.truth[2][1]  # BED's start is the base before the first
    lines = f"{contig}\t{pos - 1}\t{pos}\n{contig}\t{after}\t{after + 1}\n"
    (tmp_path / "targets.bed").write_text(lines)
    files = write_pairs(tmp_path, person.pairs)
    settings = {"intervals": tmp_path / "targets.bed", "keep": "bam", "partition_length": 2000}
    counts = person.run(tmp_path, *files, **settings)["counts"]
    for stage in ("align", "markdup", "realign", "recalibrate"):
        assert counts[stage]["primary_reads_in"] == 2 * len(person.pairs)
        assert counts[stage]["primary_reads_out"] == 2 * len(person.pairs)
    assert sum(not int(row[1]) & 0x900 for row in kept(tmp_path)) == 2 * len(person.pairs)
    assert counts["recalibrate"]["sites_masked"] == len(person.variants)
    assert counts["call"]["first_interval"] == f"{contig}:{pos}-{pos}"
    assert calls(tmp_path) == [target]
    assert (tmp_path / "out" / "capped.bed").read_text() == ""


def test_skipped_steps_and_capped_places_are_listed(person, tmp_path):
    hot = [[read._replace(name=f"hot{n}") for read in person.pairs[0]] for n in range(1500)]
    files = write_pairs(tmp_path, person.pairs + hot)
    record = person.run(tmp_path, *files, skip=["realign", "markdup"])
    assert {"Skipped on request: markdup", "Skipped on request: realign"} <= set(record["notes"])
    rows = [line.split("\t") for line in (tmp_path / "out/capped.bed").read_text().splitlines()]
    places = [f"{contig}:{int(start) + 1}-{end}" for contig, start, end, _ in rows]
    assert places == [place for some in record["capped"].values() for place in some] != []


def test_a_reference_and_dbsnp_as_they_are_downloaded(person, tmp_path):
    """Soft-masked, with ambiguous bases and descriptions, in plain gzip; sites by accession."""
    entries = []
    for name, bases in person.contigs.items():
        bases = b"NNNNNRYM" + bases[8:2000].lower() + bases[2000:]
        lines = [bases[at : at + 70] for at in range(0, len(bases), 70)]
        entries += [f">{name}  AC:CM000663.2  gi:568336023  rl:Chromosome".encode(), *lines, b""]
    (reference := tmp_path / "genome.fna.gz").write_bytes(gzip.compress(b"\r\n".join(entries)))
    sites = person.known.read_text().replace("chr1", "NC_000001.11").replace("chrX", "NC_000023.11")
    (known := tmp_path / "GCF_000001405.40.gz").write_bytes(gzip.compress(sites.encode()))
    files = write_pairs(tmp_path, person.pairs)
    person.run(tmp_path, *files, reference=reference, known_sites=known)
    assert calls(tmp_path) == person.truth
    identifiers = [line.split("\t")[2] for line in vcf_records(tmp_path / "out/variants.vcf.gz")]
    assert identifiers == [f"sim{number + 1}" for number in range(len(person.truth))]


def test_ambiguous_reference_bases_never_reach_the_vcf(person, tmp_path):
    """VCF allows only A, C, G, T and N, also in the anchor of an indel and in a gVCF's blocks."""
    contigs = {name: bytearray(bases) for name, bases in person.contigs.items()}
    for contig, pos, *_ in person.truth:
        contigs[contig][pos - 1] = ord("R")
    reference = simulation.write_fasta(tmp_path / "ref.fa", contigs)
    person.run(tmp_path, *write_pairs(tmp_path, person.pairs), reference=reference, gvcf=True)
    for name in ("variants.vcf.gz", "s.g.vcf.gz"):
        alleles = ["".join(line.split("\t")[3:5]) for line in vcf_records(tmp_path / "out" / name)]
        assert set("".join(alleles).replace("<NON_REF>", "")) <= set("ACGTN,*")


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_spaces_accents_links_and_a_read_only_folder(person, tmp_path, kind):
    name, shelf, desk = "Zoë Müller 2", tmp_path / "données brutes", tmp_path / "l'étude #1 (50%)"
    shelf.mkdir(), desk.mkdir()
    reference = shutil.copyfile(person.reference, shelf / "génome v2.fa")
    links = [desk / f"{name}_R{side}.fq" for side in (1, 2)]
    for link, path in zip(links, write_pairs(shelf, person.pairs), strict=True):
        link.symlink_to(path)
    shelf.chmod(0o555)
    before = set(shelf.iterdir())
    person.run(desk, *links, reference=reference, keep=kind, gvcf=True)
    assert set(shelf.iterdir()) == before
    assert calls(desk) == person.truth

    person.run(tmp_path, bam=desk / "out" / f"Zoë_Müller_2.{kind}", reference=reference)
    gpf.genotype(reference, desk.glob("out/*.g.vcf.gz"), desk / "joined.vcf.gz").run(person.client)
    for path in (tmp_path / "out/variants.vcf.gz", desk / "joined.vcf.gz"):
        with pysam.VariantFile(str(path)) as file:
            assert (list(file.header.samples), len(list(file))) == ([name], len(person.truth))


def test_long_reads_are_refused_before_the_rest_of_a_huge_fastq_is_read(person, tmp_path):
    path = write_fastq(tmp_path / "ont.fq", [Read("a runid=1", "ACGU" * 9000, "5" * 36_000)])
    with path.open("r+b") as file:
        file.truncate(1 << 36)
    with pytest.raises(gpf.InputError, match=r"record 1 .* gpfdask is for short reads"):
        person.run(tmp_path, path)


@pytest.mark.parametrize("place", ["4\t*\t0\t0\t*", "0\tchr1\t1\t60\t8000M"])
def test_long_reads_in_bam_are_refused_before_the_run(person, tmp_path, place):
    header = "@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:chr1\tLN:9000\n@RG\tID:a\tSM:s\n"
    records = (f"m{n}\t{place}\t*\t0\t0\t{'ACGT' * 2000}\t{'I' * 8000}\n" for n in range(600))
    (sam := tmp_path / "hifi.sam").write_text(header + "".join(records))
    pysam.view("-b", "-o", str(bam := tmp_path / "hifi.bam"), str(sam), catch_stdout=False)
    with pytest.raises(gpf.InputError, match=r"hifi.bam, read 'm0': .* is for short reads"):
        gpf.germline(person.reference, bam=bam)
