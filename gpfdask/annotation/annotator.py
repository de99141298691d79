"""All that a run adds to its variants: the opened files, and the values that they give."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.genes import Genes, load_genes
from gpfdask.annotation.naming import Copy, Naming
from gpfdask.annotation.opening import Source, open_source
from gpfdask.annotation.predictions import MASKS, Predictor, parts_by_group
from gpfdask.annotation.requests import Request, name_in_header
from gpfdask.annotation.sites import Sites
from gpfdask.annotation.vcf_source import ID
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, shared, tasks
from gpfdask.formats.fasta import Reference
from gpfdask.variants.header import Field


class Annotations(NamedTuple):
    """Texts for each record of a partition. Null is no value, and a flag's text is empty."""

    info: dict[str, pa.Array]
    ids: list[pa.Array]  # from each source whose ID is asked for
    masks: pa.Array | None  # FORMAT/BCSQ, with tabs between the samples

    def with_ids(self, given: pa.Array) -> pa.Array:
        """The IDs of the records, followed by the new ones. Null stands for none."""
        for ids in self.ids:
            ids = pc.replace_substring_regex(ids, r"^(\.,)+|(,\.)+(,|$)", ",")
            ids = pc.ascii_trim(pc.replace_substring_regex(ids, "[,&]", ";"), ";")
            both = pc.binary_join_element_wise(given, ids, ";")
            given = pc.coalesce(both, given, ids)
            has_several = pc.and_(ids.is_valid(), pc.match_substring(given, ";")).fill_null(False)
            lists = (text.split(";") for text in given.filter(has_several).to_pylist())
            distinct = pa.array([";".join(dict.fromkeys(own)) for own in lists], pa.string())
            given = pc.replace_with_mask(given, has_several, distinct)
        return given


@dataclass(frozen=True)
class Annotator:
    """What each task needs. `fields` take the place of any that have their keys."""

    fields: Sequence[Field]
    copies: Sequence[Copy]
    predictor: Predictor | None

    def predict(
        self, to_sites: Callable[[pa.Table], Sites], parts: Sequence[Task], run: Run
    ) -> list[tuple[int, tuple[int, ...]]]:
        """Find the consequences in all partitions, and return each one's ticket for them."""
        groups: list[list[int]] = [[] for _ in parts]
        if self.predictor and parts:
            predictor = shared(self.predictor)
            writing = tasks(
                "write_inputs", _write_inputs, predictor, shared(to_sites), range(len(parts)), parts
            )
            groups = run.gather("list the variants for csq", writing)
            if work := parts_by_group(groups):
                predicting = tasks(
                    "csq", Predictor.predict, predictor, work, map(tuple, work.values())
                )
                run.gather("predict consequences", predicting)
        return list(enumerate(map(tuple, groups)))

    def annotations(self, ticket: tuple[int, Sequence[int]], sites: Sites) -> Annotations:
        info = self.predictor.take(*ticket, sites) if self.predictor else {}
        masks, ids = info.pop(MASKS, None), []
        present = set(np.unique(sites.contig).tolist())
        for source, keys, gives_ids in self.copies:
            if keys.keys() <= info.keys() and present.isdisjoint(source.catalogue.contigs):
                continue  # it is the file of another chromosome
            texts = source.copy(sites)
            for name, key in keys.items():
                info[name] = pc.coalesce(info[name], texts[key]) if name in info else texts[key]
            ids += [texts[ID]] if gives_ids else []
        return Annotations(info, ids, masks)


@dataclass(frozen=True)
class Inputs:
    """The files of genes and of fields, once they are opened and checked."""

    reference: Reference
    genes: Genes | None
    genes_name: str
    sources: Sequence[tuple[Request, Source]]
    folder: Path

    @staticmethod
    def open(
        reference: Reference, genes: Path | None, requests: tuple[Request, ...], run: Run
    ) -> "Inputs":
        """Open the files once for a run, whose processes share them."""

        def make() -> Inputs:
            folder = Path(tempfile.mkdtemp(prefix="annotation-", dir=run.scratch))
            sources = [(one, open_source(one, reference, folder, run)) for one in requests]
            if not genes:
                return Inputs(reference, None, "", sources, folder)
            run.protect(genes)
            reading = tasks("read_genes", load_genes, [genes], shared(reference), [folder])
            (loaded,) = run.gather(f"read {genes.name}", reading)
            for note in loaded.notes:
                run.note(note)
            return Inputs(reference, loaded, name_in_header(str(genes)), sources, folder)

        return run.once(("annotation", reference, genes, requests), make)

    def naming(self, given: Sequence[Field]) -> Naming:
        """Name the new fields of variants that already have the `given` ones. A clash raises."""
        naming = Naming({field.key: field for field in given})
        if self.genes:
            naming.add_consequences(self.genes_name)
        for request, source in self.sources:
            naming.add_source(request, source)
        return naming

    def annotator(self, given: Sequence[Field], samples: int, run: Run) -> Annotator:
        naming = self.naming(given)
        for note in naming.notes + naming.gaps(list(self.reference.contigs)):
            run.note(note)
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        predictor = self.genes and Predictor(self.genes, self.reference, samples, folder)
        return Annotator(list(naming.added.values()), naming.copies, predictor)


def _write_inputs(
    predictor: Predictor, to_sites: Callable[[pa.Table], Sites], number: int, part: pa.Table
) -> list[int]:
    return predictor.write_inputs(number, to_sites(part), part)
