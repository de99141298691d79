"""Transcripts from any dialect of GFF3 or GTF, brought to the one that `bcftools csq` reads.

That dialect is Ensembl's, whose transcripts stay as they are. The others get what csq needs and
they lack: a biotype, UTRs, a CDS with its stop codon, and a transcript around a bacterium's CDS.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.errors import InputError
from gpfdask.formats import gff
from gpfdask.formats.gff import CDS, EXON, STOP, UTR3, UTR5

PREFIX = r"^(transcript:|gene:|rna-|cds-|gene-|id-)"
SEPARATORS = r"[\s,;=|]"  # of VCF and of csq
CODING = "protein_coding"
WITH_CDS = r"protein_coding|nonsense_mediated|non_stop|IG_|TR_|LRG|.*pseudogene"
# The Sequence Ontology's types, as NCBI and the annotators of bacteria use them.
BIOTYPES = (
    {kind: kind for kind in ("rRNA", "miRNA", "snRNA", "snoRNA", "scRNA", "scaRNA", "pseudogene")}
    | {"lnc_RNA": "lncRNA", "antisense_RNA": "antisense", "mRNA": "processed_transcript"}
    | dict.fromkeys(["tRNA", "tmRNA", "ncRNA", "transcript", "primary_transcript"], "misc_RNA")
    | dict.fromkeys(["Y_RNA", "vault_RNA", "SRP_RNA", "RNase_P_RNA", "RNase_MRP_RNA"], "misc_RNA")
)
SHORTEST_INTRON = 10  # a shorter gap in a CDS is a slip of the ribosome, or a flaw of the genome


class GeneModels(NamedTuple):
    """Positions count from 1. Both tables have each row's `line` in the file."""

    transcripts: pd.DataFrame  # gff.PLACE, `name`, `gene`, `gene_id`, `biotype`, `is_preferred`
    parts: pd.DataFrame  # `transcript`, an index of the former; `type`, `start`, `end`, `phase`

    def only(self, is_kept: pd.Series) -> "GeneModels":
        kept = self.transcripts[is_kept]
        return GeneModels(kept, self.parts[self.parts.transcript.isin(kept.index)])

    def to_gff(self) -> str:
        """The text that csq reads. It keeps the file's order, on which that of BCSQ depends."""
        own = self.transcripts.assign(phase=".")
        own["number"] = own.groupby(["contig", "gene_id"]).ngroup().astype("str")
        genes = own.drop_duplicates("number")
        parts = self.parts.join(own[["contig", "strand", "name"]], on="transcript")
        lineage = "ID=transcript:" + own["name"] + ";Parent=gene:" + own.number
        lines = [
            _lines(genes.assign(type="gene"), "ID=gene:" + genes.number + ";Name=" + genes.gene),
            _lines(own.assign(type="transcript"), lineage + ";biotype=" + own.biotype),
            _lines(parts, "Parent=transcript:" + parts["name"]),
        ]
        return "".join(pd.concat(lines).sort_index(kind="stable").tolist())


def read_gene_models(path: Path) -> GeneModels:
    """The transcripts also have `is_scattered`, and a `code`: their genetic code, if given."""
    parts, holders = gff.read_features(path)
    holders = _with_genes(pd.concat([holders, _implied_genes(parts, holders)], ignore_index=True))
    parts["holder"] = _rows_of(holders, parts)
    parts = parts[parts.holder >= 0]
    # Prokka gives a CDS both its gene and its mRNA as parents.
    is_in_gene = holders.is_gene.to_numpy()[parts.holder]
    parts = parts[~(is_in_gene & parts.line.isin(parts.line[~is_in_gene]))]
    transcripts, parts = _transcripts(holders, parts)
    if transcripts.empty:
        raise InputError(f"{path}: it holds no transcripts and no CDS; expected GFF3 or GTF")

    transcripts["code"] = parts.dropna(subset="code").groupby("transcript").code.first()
    transcripts["is_scattered"] = _is_scattered(transcripts, parts)
    is_ensembls = transcripts.is_ensembls[parts.transcript].to_numpy()
    parts = parts[["transcript", "type", "start", "end", "phase", "line"]]
    given = parts[is_ensembls & parts.type.isin([EXON, CDS, UTR5, UTR3])]
    made = _completed(parts[~is_ensembls].drop(columns="line"), transcripts)
    parts = pd.concat([given, made.join(transcripts.line, on="transcript")], ignore_index=True)
    extents = parts.groupby("transcript").agg({"start": "min", "end": "max"})
    extents = extents.reindex(transcripts.index)
    transcripts["start"] = np.fmin(transcripts.start, extents.start).astype(np.int64)
    transcripts["end"] = np.fmax(transcripts.end, extents.end).astype(np.int64)
    transcripts["biotype"] = _biotypes(transcripts, parts)
    columns = [*gff.PLACE, "name", "gene", "gene_id", "biotype", "is_preferred", "code", "line"]
    columns.append("is_scattered")
    return GeneModels(_named(transcripts.sort_values("line", kind="stable"))[columns], parts)


def _rows_of(holders: pd.DataFrame, children: pd.DataFrame) -> np.ndarray:
    """The row of each child's parent, or -1. Some files use an ID again on another contig."""
    codes, keys = pd.factorize(children.contig + "\t" + children.parent.fillna(""))
    return pd.Index(holders.contig + "\t" + holders.id).get_indexer(keys)[codes]


def _implied_genes(parts: pd.DataFrame, holders: pd.DataFrame) -> pd.DataFrame:
    """A gene for each CDS none of whose parents has a line, as when only exons were kept."""
    cds = parts[parts.type == CDS]
    lost = cds[~cds.line.isin(cds.line[cds.parent.isin(holders.id)])].drop_duplicates("line")
    genes = lost.drop_duplicates(["contig", "parent"])
    genes = genes.assign(type="gene", id=genes.parent, parent=None)
    flags = dict.fromkeys(holders.select_dtypes(bool), False)
    return genes.reindex(columns=holders.columns).assign(**flags).astype(holders.dtypes)


def _with_genes(holders: pd.DataFrame) -> pd.DataFrame:
    """Tell genes from transcripts, and give each holder the name and the ID of its gene."""
    above = _rows_of(holders, holders)
    is_gene = (above < 0) & (holders.type.str.endswith("gene") | holders.id.str.startswith("gene:"))
    is_gene &= ~holders.is_ensembls
    in_gene = (above >= 0) & is_gene.to_numpy()[above]
    gene = holders.iloc[np.where(in_gene, above, holders.index)].set_index(holders.index)
    name = gene["name"].where(in_gene | is_gene, gene.gene)
    return holders.assign(
        is_gene=is_gene,
        gene=name.fillna(gene.id.str.replace(PREFIX, "", regex=True)),
        gene_id=gene.id,
        is_childless=~holders.index.isin(above),
    )


def _transcripts(holders: pd.DataFrame, parts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A CDS that hangs on a gene gets a transcript of its own. A virus's gene may have several."""
    is_bare = holders.is_gene.to_numpy()[parts.holder] & (parts.type == CDS)
    bare = _with_exons_joined(parts[is_bare], holders)
    number = len(holders) + bare.groupby(["holder", "id"], sort=False).ngroup()
    first = bare[~number.duplicated()]
    made = holders.iloc[first.holder].set_index(number[first.index].to_numpy())
    made = made.assign(**{name: first[name].to_numpy() for name in ("id", *gff.PLACE, "line")})
    parts = parts.assign(transcript=parts.holder)
    parts.loc[is_bare, "transcript"] = number

    has_parts = holders.index.isin(parts.transcript)
    is_rna = ~holders.is_gene & (holders.is_ensembls | holders.type.isin(set(BIOTYPES) - {"mRNA"}))
    is_pseudogene = (holders.type == "pseudogene") & holders.is_childless
    is_transcript = (has_parts | is_rna | is_pseudogene) & ~holders.index.isin(bare.holder)
    transcripts = pd.concat([holders[is_transcript], made.astype(holders.dtypes)])
    transcripts = transcripts[transcripts.strand.isin(["+", "-", "?"])]
    return transcripts, parts[parts.transcript.isin(transcripts.index)]


def _with_exons_joined(cds: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """Give the pieces of a spliced CDS their gene's ID, if each has an ID of its own, or none.

    They do not overlap, and some are no whole codons. If most genes of several pieces show that,
    it is the file's way to write them all.
    """
    own = cds.sort_values(["holder", "start"])
    overlaps = own.start <= own.groupby("holder").end.shift()
    is_piece = ((own.end - own.start + 1) % 3 > 0) | own.phase.isin(["1", "2"])
    by_gene = own.assign(overlaps=overlaps, is_piece=is_piece).groupby("holder")
    lines = by_gene.size()
    may_join = (lines > 1) & (by_gene.id.nunique() == lines) & ~by_gene.overlaps.any()
    is_spliced = may_join & by_gene.is_piece.any()
    joined = may_join if 2 * is_spliced.sum() > may_join.sum() else is_spliced
    is_joined = cds.holder.isin(joined.index[joined])
    return cds.assign(id=cds.id.mask(is_joined, genes.id.to_numpy()[cds.holder]))


def _is_scattered(transcripts: pd.DataFrame, parts: pd.DataFrame) -> pd.Series:
    """Which cannot be read along one strand: they are trans-spliced, or share their ID."""
    strands = transcripts.strand[parts.transcript].to_numpy()
    is_apart = (parts.type == CDS) & (parts.is_trans | (parts.strand != strands))
    stops = parts[parts.type == STOP].drop_duplicates(["transcript", "start"])
    stop_bases = (stops.end - stops.start + 1).groupby(stops.transcript).sum()
    return (
        (transcripts.strand == "?")
        | (
            transcripts.is_repeated
            & ~transcripts.is_gene
            & transcripts.type.isin(["mRNA", "transcript"])
        )
        | transcripts.index.isin([*parts.transcript[is_apart], *stop_bases.index[stop_bases > 3]])
    )


def _completed(parts: pd.DataFrame, transcripts: pd.DataFrame) -> pd.DataFrame:
    """Exons, CDS and UTRs, from whichever of them are given."""
    parts = parts.sort_values(["transcript", "start", "end"]).drop_duplicates()
    cds = parts[parts.type.isin([CDS, STOP])]
    cds = cds[cds.transcript.isin(cds.transcript[cds.type == CDS])]
    is_stop = cds.type == STOP
    cds = _merged(cds, 0, is_stop | is_stop.shift(fill_value=False)).assign(type=CDS)
    # Only the first phase is needed, and csq would drop a transcript over a wrong later one.
    is_forward = transcripts.strand[cds.transcript].to_numpy() == "+"
    is_later = np.where(is_forward, cds.transcript.duplicated(), cds.transcript.duplicated("last"))
    cds["phase"] = cds.phase.where(cds.phase.isin(["1", "2"]), "0").mask(is_later, ".")

    exons = parts[parts.type == EXON]
    others = parts[~parts.transcript.isin(exons.transcript)]
    exons = pd.concat([exons, _merged(others, SHORTEST_INTRON, True).assign(type=EXON)])
    coding = cds.groupby("transcript").agg(first=("start", "min"), last=("end", "max"))
    around = exons.join(coding, on="transcript", how="inner")
    is_forward = transcripts.strand[around.transcript].to_numpy() == "+"
    before = around.assign(
        end=np.minimum(around.end, around["first"] - 1), type=np.where(is_forward, UTR5, UTR3)
    )
    after = around.assign(
        start=np.maximum(around.start, around["last"] + 1), type=np.where(is_forward, UTR3, UTR5)
    )
    others = pd.concat([exons, before, after])[parts.columns].assign(phase=".")
    return pd.concat([cds, others[others.start <= others.end]]).astype(parts.dtypes)


def _merged(parts: pd.DataFrame, gap: int, may_join: pd.Series | bool) -> pd.DataFrame:
    """Join each of the sorted parts to those before it, if at most `gap` bases lie between."""
    reached = parts.groupby("transcript").end.cummax().shift()
    is_near = (parts.transcript == parts.transcript.shift()) & (parts.start <= reached + 1 + gap)
    phase = parts.phase.mask(parts.type == STOP)
    groups = parts.assign(phase=phase).groupby((~(is_near & may_join)).cumsum().to_numpy())
    return groups.agg({"transcript": "min", "start": "min", "end": "max", "phase": "first"})


def _biotypes(transcripts: pd.DataFrame, parts: pd.DataFrame) -> pd.Series:
    declared = transcripts.biotype.mask(transcripts.is_gene)
    without_cds = declared.replace(BIOTYPES).fillna(transcripts.type.map(BIOTYPES))
    declared = declared.mask(transcripts.type == "pseudogene", "pseudogene")
    with_cds = declared.where(declared.str.match(WITH_CDS), CODING)
    has_cds = transcripts.index.isin(parts.transcript[parts.type == CDS])
    biotypes = with_cds.where(has_cds, without_cds.fillna("misc_RNA"))
    return biotypes.mask(transcripts.is_ensembls & transcripts.biotype.notna(), transcripts.biotype)


def _named(transcripts: pd.DataFrame) -> pd.DataFrame:
    name = transcripts.id.str.replace(PREFIX, "", regex=True)
    # Until 2018, NCBI's IDs were mere numbers, with the accession in Name.
    name = name.mask(
        name.str.fullmatch(r"rna\d+") & transcripts["name"].notna(), transcripts["name"]
    )
    name = name.str.replace(SEPARATORS, "_", regex=True)
    copy = name.groupby(name).cumcount()
    return transcripts.assign(
        name=name.where(copy == 0, name + "-" + (copy + 1).astype("str")),
        gene=transcripts.gene.str.replace(SEPARATORS, "_", regex=True),
    )


def _lines(rows: pd.DataFrame, attributes: pd.Series) -> pd.Series:
    place = rows.start.astype("str") + "\t" + rows.end.astype("str") + "\t.\t" + rows.strand
    lines = rows.contig + "\t.\t" + rows.type + "\t" + place + "\t" + rows.phase + "\t" + attributes
    return (lines + "\n").set_axis(rows.line)
