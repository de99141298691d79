"""A target takes a scratch folder, and returns sound inputs and a function that reads any input."""

import contextlib
import gzip
import itertools
import tempfile
import zlib
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pysam
import pysam.bcftools

from gpfdask.annotation import bed_source, pieces, vcf_lines
from gpfdask.annotation.annotator import Annotations
from gpfdask.annotation.catalogues import IndexedCatalogue
from gpfdask.annotation.genes import load_genes
from gpfdask.annotation.requests import Request
from gpfdask.annotation.vcf_source import VcfSource, sites_in
from gpfdask.blast import archive as blast_archive
from gpfdask.blast import fasta as blast_fasta
from gpfdask.blast import sources as blast_sources
from gpfdask.blast.volumes import Volume
from gpfdask.bundles.loci import parse_regions
from gpfdask.cleaner.duplicates import umis
from gpfdask.cleaner.primers import sites as primer_sites
from gpfdask.cleaner.recalibration.counting import count_errors
from gpfdask.cleaner.recalibration.lookup import Lookup, recalibrate
from gpfdask.cleaner.recalibration.table import RecalibrationTable
from gpfdask.comparison import reading as compared
from gpfdask.comparison.alleles import CALLS, TRUTH, Alleles
from gpfdask.comparison.matching import judge
from gpfdask.comparison.scores import Regions
from gpfdask.comparison.structural import scores as structural
from gpfdask.errors import InputError
from gpfdask.families import compound, modes
from gpfdask.families.calls import Calls, Chromosomes
from gpfdask.families.pieces import redeclared
from gpfdask.families.relatives import relatives_among
from gpfdask.formats import (
    alignments,
    bcf,
    bgzf,
    fastq,
    gvcf,
    intervals,
    known_sites,
    segments,
    tabix,
    vcf_parser,
    vcf_text,
)
from gpfdask.formats.alignments import AlignmentFile, containers
from gpfdask.formats.alignments.encode import encode
from gpfdask.formats.fasta import Reference
from gpfdask.formats.indexed_records import IndexedFile
from gpfdask.formats.pedigree import read_pedigree
from gpfdask.formats.primers.reading import read_scheme
from gpfdask.formats.samplesheet import read_samplesheet
from gpfdask.qc.amplicons import Tiles
from gpfdask.reads import codecs, tag_text
from gpfdask.reads.checks import checked
from gpfdask.reads.genome import Sites, Spans
from gpfdask.reads.ragged import Ragged
from gpfdask.regions import parsers as region_parsers
from gpfdask.regions.recognition import parser_for
from gpfdask.regions.storage import gdm, reading, writing
from gpfdask.storage import stores
from gpfdask.variants import frames
from gpfdask.variants.header import Field
from gpfdask.variants.schema import column
from gpfdask.workflows import experiments
from tests.formats.bed_dialects import BED_DIALECTS
from tests.support import scanned

TARGETS = {}
FASTA = b">c1 first\n" + b"ACGTTGCAAC\n" * 6 + b">c2\r\nacgtnRY\r\nAC"
VCF = b"""##fileformat=VCFv4.2
##contig=<ID=c1,length=60>
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s
c1 1 . A <NON_REF> . . END=4 GT:DP:GQ:MIN_DP:PL 0/0:9:21:7:0,21,99
c1 5 rs1 T C,<NON_REF> 50.2 . DP=9;MQRankSum=0.5;RAW_MQandDP=81,9 GT:PL:PS 0|1:9,0,9,9,9,9:5
c2 2 . CG C,*,<NON_REF> 9 . . GT:AD:PL:SB 1:0,3,0,0:9,0,9,9:0,0,1,2
""".replace(b" ", b"\t")
SAM = b"""@HD VN:1.6 SO:coordinate
@SQ SN:c1 LN:60
@SQ SN:c2 LN:9
@RG ID:g SM:s PU:u
a 99 c1 1 60 1S4M1I2M1D2M = 21 26 GACGTATGAA IIII5IIII5 RG:Z:g NM:i:2 XB:B:s,1,2
a 147 c1 21 60 6M = 1 -26 ACGTTG IIIIII RG:Z:g OQ:Z:555555 XF:f:0.5
b 4 * 0 0 * * 0 0 ACN ###
""".replace(b" ", b"\t")


TRIO = b"""##fileformat=VCFv4.2
##contig=<ID=c1,length=60>
##INFO=<ID=gene,Number=1,Type=String>
##INFO=<ID=severity,Number=1,Type=String>
##INFO=<ID=BCSQ,Number=.,Type=String>
##INFO=<ID=AF,Number=A,Type=Float,Description="a\\"b",Source="x">
##INFO=<ID=MQ,Number=1,Type=Float>
##INFO=<ID=DB,Number=0,Type=Flag>
##FORMAT=<ID=GT,Number=1,Type=String>
##FORMAT=<ID=GQ,Number=1,Type=Integer>
##FORMAT=<ID=AD,Number=R,Type=Integer>
##FORMAT=<ID=PL,Number=G,Type=Integer>
##FORMAT=<ID=PS,Number=1,Type=Integer>
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
c1 2 . C T 9 PASS gene=g;severity=HIGH;BCSQ=stop_lost|g|t||+|1*>1Q|2C>T GT:GQ 0/1:40 0/0:40 0/1:40
c1 5 r T C,TT . . gene=g;severity=HIGH;AF=.1,.;DB GT:GQ:PS 0/0:40 1|2:40:5 0|2:40:5
c1 9 . A G 1e2 . MQ=60 GT:GQ:AD:PL 0/0:60:30,0:0,60,99 0/0:60:30,0:0,60,99 0/1:99:15,15:99,0,99
c1 11 . A <DEL> . Low END=20;SVLEN=-9 GT:BCSQ 1:2 ./. .
""".replace(b" ", b"\t")


def target(make):
    TARGETS[make.__name__.removesuffix("_target")] = make
    return make


def saved(path, content):
    path.write_bytes(content)
    return path


def reference_in(folder):
    return Reference.open(saved(folder / "ref.fa", FASTA))


def alignments_in(folder):
    file = AlignmentFile.open(saved(folder / "sound.sam", SAM))
    return file.header, file.read(file.split(1 << 20)[0])


def written_as(kind, folder, fasta=None):
    (header, reads), path = alignments_in(folder), folder / f"sound.{kind}"
    alignments.write_part(reads, header, folder / "part", kind, fasta)
    alignments.join_parts([folder / "part"], header, path, kind, fasta)
    return path


def read_alignments(path, fasta=None):
    file = AlignmentFile.open(path, fasta)
    for chunk in file.split(100):
        encode(checked(file.read(chunk), file.header.contigs.lengths, str(path)))


@target
def fastq_target(folder):
    def read(content):
        survey, file = scanned(fastq.Survey(path := saved(folder / "reads.fq", content)), folder)
        layout = fastq.Layout(fastq.Lane.of(path), [survey])
        layout.sample()
        assert sum(chunk.read([file]).name.size for chunk in layout.chunks(1)) == layout.reads

    pairs = b"@M:1:F:1:2:3:4/1 x\nACGTn\n+\n#5?II\n@M:1:F:1:2:3:4/2\r\nAC\nGT\n+\n@+\nII\n"
    singles = b"@S.1.1\n\n+\n\n@S.2.1\nAC.\n+S.2\n!!~"
    return [pairs, singles, pairs + singles, gzip.compress(pairs, mtime=0)], read


@target
def umi_target(folder):
    """A read structure on the first line, and FASTQ after it."""

    def read(content):
        structure, _, text = content.partition(b"\n")
        survey, file = scanned(fastq.Survey(path := saved(folder / "reads.fq", text)), folder)
        lane = fastq.Lane.of(path, umi=structure.decode("latin-1") or None)
        for chunk in fastq.Layout(lane, [survey]).chunks(1):
            for name, seq, qual, _, umi in chunk.batches([file]):
                assert np.array_equal(seq.offsets, qual.offsets)
                found = umis.in_tags(umi) if umi else umis.in_names(name)
                assert umis.other_strand(found)[0].size == name.size

    pair = b"@r:AC+rGT/1 RX:Z:AC-GT\nACGTACG\n+\n#5?IIII\n@r:AC+rGT/2\nTTGCA\n+\n#5?II\n"
    return [structure + pair for structure in (b"\n", b"2M1S+T\n", b"+T 3M2T\n")], read


@target
def gzip_target(folder):
    """Read in segments, a file gives the text that zlib finds in it, or is refused."""

    def read(content):
        path = saved(folder / "a.gz", b"\x1f\x8b" + content[2:])
        parts = [segments.Segment(path, number, 3) for number in range(3)]
        windows = segments.windows(list(map(segments.trace, parts)))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            pairs = zip(parts, windows, strict=True)
            indexed = [segments.index(*pair, Path(scratch)) for pair in pairs]
            file, cuts = segments.join(path, indexed, 4)
            found = [file.read(one.offset, other.offset) for one, other in itertools.pairwise(cuts)]
        assert b"".join(found) == gzip.decompress(path.read_bytes())

    def packed(text):
        packer = zlib.compressobj(wbits=31, memLevel=4)
        return packer.compress(text) + packer.flush()

    text = bytes(Random(0).choices(b"ACGT\n", [9, 9, 9, 9, 1], k=600_000))
    return [packed(text), packed(text[:250_000]) + packed(text[250_000:])], read


@target
def fasta_target(folder):
    def read(content):
        reference = Reference.open(saved(folder / "ref.fa", content))
        assert reference.header.contigs.names == tuple(reference.contigs)

    return [FASTA, gzip.compress(FASTA, mtime=0)], read


@target
def known_sites_target(folder):
    def read(content):
        survey, file = scanned(vcf_text.VcfSurvey(saved(folder / "sites.vcf", content)), folder)
        known_sites.check_header(survey, reference)
        chunks = [
            known_sites.read_chunk(one, file, reference, survey.contig_lengths, by_allele)
            for one in survey.chunks
            for by_allele in (False, True)
        ]
        summaries, tables = zip(*chunks, strict=True)
        known_sites.check_sites(survey, summaries, reference)
        sites = known_sites.select(tables, reference.genome, everywhere)
        assert ((sites.start >= 0) & (sites.end <= everywhere.end[sites.contig])).all()

    reference = reference_in(folder)
    everywhere = Spans(np.arange(2), np.zeros(2, np.int64), reference.genome.lengths)
    return [VCF, VCF.replace(b"DP=9", b"AF=.5e-1;CAF=1,0;FREQ=a:0.9,0.1;COMMON")], read


@target
def gvcf_target(folder):
    def read(content):
        survey, file = scanned(vcf_text.VcfSurvey(saved(folder / "s.g.vcf", content)), folder)
        gvcf.sample_of(survey)
        for chunk in survey.chunks:
            pa.concat_tables(gvcf.read_records(chunk, file, reference, 0)).validate(full=True)

    reference = reference_in(folder)
    return [VCF], read


@target
def vcf_target(folder):
    """Any caller's VCF, as a table and as a dataframe."""

    def read(content):
        table, header = vcf_parser.parse_file(saved(folder / "calls.vcf", content))
        table.validate(full=True)
        assert len(frames.to_frame(table, header)) == len(table)

    return [TRIO], read


@target
def bcf_target(folder):
    """The damage lies under the compression."""

    def read(content):
        path = saved(folder / "a.bcf", bgzf.compress(content) + bgzf.EOF)
        if bcf.is_bcf(path):
            bcf.copy_as_vcf(path, folder).unlink()

    return [gzip.decompress(Path(catalogue_in(folder, "bcf")).read_bytes())], read


@target
def family_target(folder):
    def read(content):
        survey, file = scanned(vcf_text.VcfSurvey(saved(folder / "trio.vcf", content)), folder)
        header = redeclared(vcf_parser.parse_header(survey.header))
        table = vcf_parser.parse_records(survey.chunks[0].read(file), header)
        calls = Calls(table, Chromosomes.of(header.contigs))
        relatives = relatives_among(header.samples, people, {})
        list(modes.fits_in(calls, relatives))
        if compound.has_genes(header):
            found = compound.heterozygotes_in(calls, np.ones(len(table), bool), relatives)
            compound.compound_fits([found], relatives)

    people = read_pedigree(saved(folder / "trio.ped", b"f a 0 0 1 1\nf b 0 0 2 1\nf c a b 2 2\n"))
    return [TRIO], read


@target
def annotated_vcf_target(folder):
    """The VCF that `annotate` is given keeps its records and their columns."""

    def read(content):
        survey, file = scanned(vcf_text.VcfSurvey(saved(folder / "calls.vcf", content)), folder)
        samples, lengths = vcf_parser.parse_header(survey.header).samples, survey.contig_lengths
        cutter = pieces.Cutter(file, samples, pieces.GENOTYPES, lengths, reference, 8, (), folder)
        for cut in map(cutter.cut, survey.chunks):
            pieces.check(cut.stretches, lengths, reference, survey.path)
            for path in cut.pieces:
                lines = column(pieces.read_piece(path), "line")
                path.unlink()
                text, masks = (
                    pa.repeat(x, len(lines)) for x in ("g", "\t".join("1" * len(samples)))
                )
                added = Annotations({field.key: text}, [text], masks)
                new = vcf_lines.annotated_lines(lines, added, [field], {field.key}, len(samples))
                tabs = [[line.count("\t") for line in own.to_pylist()] for own in (lines, new)]
                assert tabs[0] == tabs[1]

    reference, field = reference_in(folder), Field("gene", "1", "String", "")
    return [TRIO], read


@target
def typed_text_target(folder):
    """What users type: FILE:FIELD,... on the first line, and regions on the others."""

    def read(content):
        request, *regions = content.decode("latin-1").split("\n")
        with contextlib.suppress(InputError):
            assert Request.parse(f"{folder}/{request}").wanted
        spans = parse_regions(regions, contigs)
        assert ((spans.start >= 0) & (spans.end <= contigs.lengths[spans.contig])).all()

    contigs = reference_in(folder).header.contigs
    return [b"ref.fa##idx##ref.fa:AF,new:=INFO/AC\nc1:1,0-20\nc2\nchrc1:5-99"], read


@target
def tag_text_target(folder):
    """The tags of a dataframe of reads come back as they were given."""

    def read(content):
        tags = tag_text.from_text(pa.array(content.decode("latin-1").split("\n")))
        again = tag_text.from_text(tag_text.to_text(tags))
        assert again.to_binary() == tags.to_binary()

    return [b"NM:i:2\tXB:B:s,1,-2\tXF:f:0.5\nRG:Z:a b\tXA:A:+\tXS:c:1\n\n??:?:58585a0900"], read


@target
def genes_target(folder):
    def read(content):
        load_genes(saved(folder / "genes.gff", content), reference, folder)

    reference = reference_in(folder)
    gff = b"""c1 . gene 1 50 . + . ID=g;Name=A
c1 . mRNA 1 50 . + . ID=transcript:t;Parent=g;biotype=protein_coding
c1 . CDS 4 12 . + 0 Parent=transcript:t
c1 . mRNA 1 50 . - . ID=u;Parent=g
c1 . exon 1 50 . - . Parent=u,transcript:t
c1 . CDS 4 12 . - 1 ID=c;Parent=u;transl_table=11
c2 . CDS 1 6 . + 0 ID=d
##FASTA
""".replace(b" ", b"\t")
    gtf = b'c1\t.\t%b\t.\t+\t0\tgene_id "g"; transcript_id "t";\n'
    return [gff, gtf % b"CDS\t4\t12" + gtf % b"stop_codon\t13\t15" + gtf % b"exon\t1\t30"], read


def catalogue_in(folder, suffix):
    """The path of a small VCF or BCF, which has a CSI index."""
    declared = b'##INFO=<ID=DP,Number=R,Type=Integer,Description="">\n#CHROM'
    head = VCF.partition(b"\tFORMAT")[0].replace(b"#CHROM", declared)
    given = saved(folder / "s.vcf", head + b"\nc1\t5\trs1\tT\tC,TT\t.\t.\tDP=1,2,3" * 2 + b"\n")
    pysam.bcftools.view("-o", path := f"{folder}/s.{suffix}", str(given), catch_stdout=False)
    pysam.bcftools.index("-f", path)
    return path


@target
def tabix_target(folder):
    def read(content):
        index = tabix._read_index.__wrapped__(saved(folder / "index", content))
        for contig in index.contigs:
            contig.ranges(np.array([4, 90_000]), np.array([5, 90_001]))

    pysam.bcftools.index("-ft", path := catalogue_in(folder, "vcf.gz"))
    return [gzip.decompress(Path(f"{path}.{end}").read_bytes()) for end in ("tbi", "csi")], read


@target
def catalogue_target(folder):
    """Records are read as VCF if they start with their contig's name, and else as BCF."""

    def read(content):
        kind = "vcf.gz" if content.startswith(b"c1") else "bcf"
        head, index = heads[kind], files[kind].index
        blocks = bgzf.compress(head), bgzf.compress(content)
        chunk = 0, 1 << 14, len(blocks[0]) << 16, len(b"".join(blocks)) << 16
        contigs = [tabix.ContigIndex(np.array([chunk]), np.zeros((0, 2), np.int64))]
        path = saved(folder / kind, b"".join([*blocks, bgzf.EOF]))
        file = type("File", (IndexedFile,), {"index": index._replace(contigs=contigs)})(
            str(path), None
        )
        source = VcfSource(path, IndexedCatalogue(file, head, {0: 0}), reference, fields)
        assert source.copy(sites)["DP"].to_pylist() == ["1,2,3"] or content not in sound

    reference, fields = reference_in(folder), {"DP": Field("DP", "R", "Integer", "")}
    sites, _ = sites_in(pa.array(["c1\t5\t.\tT\tC,TT\t.\t.\t."]), np.array([0]), "")
    paths = {kind: catalogue_in(folder, kind) for kind in ("vcf.gz", "bcf")}
    files = {kind: IndexedFile(path, Path(f"{path}.csi")) for kind, path in paths.items()}
    heads = {kind: file.head() for kind, file in files.items()}
    sound = [gzip.decompress(Path(paths[kind]).read_bytes())[len(heads[kind]) :] for kind in paths]
    return sound, read


@target
def annotation_bed_target(folder):
    def read(content):
        list(bed_source.read_bed(saved(folder / "a.bed", content), reference, {}))

    reference = reference_in(folder)
    return [
        b"track\n#chrom\tstart\tend\tname\nc1\t0\t9\ta b\nc2\t1e0\t3\t.\n",
        b"chr,start,end\nc1,1,2\n",
    ], read


@target
def comparison_target(folder):
    def read(content):
        survey, file = scanned(vcf_text.VcfSurvey(saved(folder / "calls.vcf", content)), folder)
        source = compared.Source(CALLS, 0, survey.contig_lengths, has_one_sample=True)
        for chunk in survey.chunks:
            table, summary = compared.read_alleles(chunk, file, source, reference)
            judge(Alleles.from_arrow(table), reference.genome.bases)
            events = [*summary.events, *(event._replace(side=TRUTH) for event in summary.events)]
            structural.score(events, reference, Regions(np.array([0]), np.array([99])), [], [])

    reference = reference_in(folder)
    more = b"c1 1 . AC C,GCC . PASS . GT 1/2\nc1 59 . AC ACC,<DEL> 1e3 . . GT:DP 1|.|2:3\n"
    more += b"c1 2 . C <INV> . . END=58;CT=3to3;CIPOS=-1,1 GT ./.\nc1 3 . G G[c1:55[ . . . GT 1\n"
    more += b"c1 4 . T <INS:ME>,<TRA> . . SVLEN=70,-3;CHR2=c2;END=5 GT 1/2\n"
    return [VCF + more.replace(b" ", b"\t")], read


@target
def genotypes_target(folder):
    def read(content):
        cohort = experiments.genotypes(saved(folder / "cohort.vcf", content), folder)
        for assay in cohort.assays.values():
            assert assay.compute().shape == cohort.shape

    return [VCF], read


@target
def primers_target(folder):
    def read(content):
        scheme = read_scheme(saved(folder / "primers.bed", content), reference)
        assert scheme.primers.amplicon.max() == len(scheme.amplicons) - 1
        primer_sites.listed(scheme, reference.header.contigs.names)
        Tiles.of(scheme.amplicons, reference.header.contigs)

    reference = reference_in(folder)
    artic = (
        b"c1 0 15 a_1_LEFT 1 + ACGTTGCAACACGTT\nc1 2 9 a_1_LEFT_alt 1 +\nc1 40 55 a_1_RIGHT 2 -\n"
    )
    return [
        artic,
        b"c1 0 9 . 0 +\nc1 40 55 . 0 -\n",
        b"c1 0 9\nc1 20 25\nc1 30 35\nc1 50 59\n",
    ], read


@target
def intervals_target(folder):
    def read(content):
        found = intervals.read_intervals(saved(folder / "targets.bed", content), reference)
        spans = intervals.to_spans(found, reference.header.contigs, padding=2)
        assert ((spans.start >= 0) & (spans.end <= reference.genome.lengths[spans.contig])).all()

    reference = reference_in(folder)
    forms = b"track name=x\nc1\t0\t9\tgene\nc2,1,3\n", b"c1:1,0-20\nc2\n", b"@HD\nc1\t1\t5\t+\tx\n"
    from_r = b'A title\n"seqnames" "start" "end" "width"\n"1" "chrc1" 1 1e+01 10\n'
    return [*forms, from_r, b",0,1,2\n0,c1,1.0,9.0\n"], read


@target
def regions_target(folder):
    def read(content):
        kind = "gtf" if b"gene_id" in content else "vcf" if b"PASS" in content else "bed"
        path = str(saved(folder / f"regions.{kind}", content))
        values = [(3, "name", "string"), (4, "flag", "bool")]
        with_commas = region_parsers.RegionParser(None, 0, 1, 2, 5, values, ",", "1-based")
        layout = (with_commas if b'",' in content else parser_for([path])).layout
        for regions in reading.read([reading.FilePart(path, 0)], layout, list(layout.fields)):
            assert ((regions.start <= regions.end) & (regions.left <= regions.right)).all()
            lines = b"".join(text for _, text in writing.sample_texts(regions))
            assert lines.count(b"\n") == len(regions)

    bed = b"track x\nchrom\ts\te\nc1\t0\t123456789\tg\t1.5\t-\r\na_long_name 1e+02 200.0 h .\n#\n"
    gtf = b'c1\ts\tgene\t1\t9\t.\t+\t.\tgene_id "a;b"; level 2;\n'
    gff = b"c1\ts\tgene\t1\t9\t.\t-1\t.\tgene_id=a%3Bb;tag=x,y\n##FASTA\n>c1\nACGT\n"
    vcf = b"c1\t5\t.\tAT\t<DEL>\t.\tPASS\tEND=20;SVLEN=-15\n"
    quoted = b'"c1",1,9,"a,b",true,"+"\n'
    dialects = map(str.encode, BED_DIALECTS.values())
    return [bed, gtf, gff, vcf, quoted, gzip.compress(bed, mtime=0), *dialects], read


@target
def gdm_target(folder):
    def read(content):
        if b"<" in content:
            region_parsers.RegionParser.from_schema_file(saved(folder / "schema.xml", content))
        else:
            file = stores.file_at(str(saved(folder / "s.meta", content)))
            gdm.metadata_text(*gdm.read_metadata([gdm.SampleFiles("s", None, file)]))

    schema = gdm.schema_text(region_parsers.ANNParser().layout.schema, "name")
    return [schema, schema.replace(b"tab", b"gtf"), b"cell\tK562\r\n\ncell\tb\n"], read


@target
def samplesheet_target(folder):
    def read(content):
        assert read_samplesheet(saved(folder / "sheet.csv", content))

    for name in "ab":
        (folder / name).touch()
    sheet = b'patient,sex,status,sample,lane,fastq_1,fastq_2,bam\np,XX,0,"s",1,a,b,\nq,,,t,,,,a\n'
    return [sheet, b"Title\r\n" + sheet.replace(b",", b";")], read


@target
def pedigree_target(folder):
    def read(content):
        assert read_pedigree(saved(folder / "family.ped", content))

    trio = b"#FID IID PAT MAT SEX\nf a 0 0 1 -9\nf b . NA female\r\nf c a b 0 2 A C\n"
    return [trio, b'sample,mother,father\n"c d",b,\n', gzip.compress(trio, mtime=0)], read


@target
def recalibration_table_target(folder):
    def read(content):
        recalibrate(reads, Lookup.of(RecalibrationTable.read(saved(path, content)), header))

    (header, reads), path = alignments_in(folder), folder / "table.txt"
    genome = reference_in(folder).genome
    counts = count_errors(reads, np.ones(reads.size, bool), genome, Sites.empty())
    for _ in range(12):  # until there are enough observations to use
        counts = counts + counts
    return [RecalibrationTable.of(counts, header).to_report().encode()], read


@target
def bam_target(folder):
    """The damage lies under the compression, whose checksums would catch all of it."""

    def read(content):
        read_alignments(saved(folder / "reads.bam", bgzf.compress(content) + bgzf.EOF))

    return [gzip.decompress(written_as("bam", folder).read_bytes())], read


@target
def bgzf_target(folder):
    def read(content):
        read_alignments(saved(folder / "reads.bam", content))

    return [written_as("bam", folder).read_bytes(), bgzf.compress(SAM) + bgzf.EOF], read


@target
def sam_target(folder):
    return [SAM], lambda content: read_alignments(saved(folder / "reads.sam", content))


@target
def cram_target(folder):
    """The containers' heads get right checksums again, so that their damage is seen."""

    def read(content):
        content = bytearray(content)
        for start, end in heads:
            content[end : end + 4] = zlib.crc32(content[start:end]).to_bytes(4, "little")
        read_alignments(saved(folder / "reads.cram", content), fasta)

    fasta = reference_in(folder).fasta
    sound = written_as("cram", folder, fasta)
    every = containers.containers(sound, containers.DEFINITION_SIZE, sound.stat().st_size)
    heads = [(container.start, container.body_start - 4) for container in every]
    return [sound.read_bytes()], read


@target
def codecs_target(folder):
    def read(content):
        for codec in codecs.BUILT_IN.values():
            with contextlib.suppress(InputError):
                assert len(codec.decode(content, column.offsets)) == len(column.values)

    column = Ragged.of(["ACGTTGCANNAC" * 20, "", "GATTACA" * 9])
    return [codec.encode(column) for codec in codecs.BUILT_IN.values()], read


@target
def blast_fasta_target(folder):
    def read(content):
        list(blast_fasta.checked(blast_fasta.read(saved(folder / "q.fa", content)), "nucl", "q"))

    return [FASTA, gzip.compress(b"; remark\n1 acgt-acgt\n>\n" + FASTA)], read


@target
def blast_index_target(folder):
    def read(content):
        volume = Volume.open(saved(folder / "db.pin", content))
        assert 0 <= volume.sequence_near(volume.size // 2)[0] <= volume.sequences

    numbers = [5, 1, 0, 0, 0, 0, 2, 0, 30, 20, 0, 9, 18, 1, 22, 33]  # two proteins, and no texts
    return [np.array(numbers, ">u4").tobytes()], read


@target
def blast_alias_target(folder):
    def read(content):
        saved(folder / "db.pal", content)
        finder = blast_sources.Finder("prot", [folder])
        finder.volume_indexes([folder / "db"])
        finder.lists([folder / "db"])

    return [b'# remark\nTITLE t\nDBLIST db "a b" ../c\nSEQIDLIST some.bsl\n'], read


@target
def blast_archive_target(folder):
    def read(content):
        evalues, oids = blast_archive.evalues_and_oids(saved(folder / "hits", b"{" + content))
        assert len(evalues) == len(oids)

    row = b'id str "e_value",\n value real { 25, 10, -7 }, db "BL_ORD_ID",\n tag id 4'
    return [(b"\n      {\n        type partial, " + row) * 2], read
