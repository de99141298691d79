"""The process that writes variants as one Parquet file."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import opaque
from gpfdask.storage.files import PathLike
from gpfdask.variants import frames, schema
from gpfdask.variants.header import VcfHeader

GROUP_BYTES = 1 << 26  # of a group of rows, in memory


class ParquetWriterProcess(Process):
    """Writes the variants' dataframe, as `pandas.read_parquet` reads it. Its output is the path."""

    def __init__(self, name: str, variants: VCFBundle, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        super().__init__(name, [variants], [Resource(name)])

    @staticmethod
    def convert(table: pa.Table, header: VcfHeader) -> pa.Table:
        """The rows to write for a table of variants."""
        return pa.Table.from_pandas(
            frames.to_frame(table, header), preserve_index=False, nthreads=1
        )

    def prepare(self, run: Run) -> None:
        self.staged = run.staged(self.path)

    def run(self, run: Run) -> None:
        variants = self.inputs[0].value
        header, held = opaque(variants.header), []
        layout = self.convert(schema.empty_table(variants.header), variants.header).schema
        rows = [(part, header) for part in variants.parts]
        with pq.ParquetWriter(self.staged, layout, compression="zstd") as writer:
            for table in run.stream(f"write {self.path.name}", self.convert, rows, ahead=8):
                held += [table] if len(table) else []
                if sum(one.nbytes for one in held) >= GROUP_BYTES:
                    writer.write_table(pa.concat_tables(held))
                    held = []
            writer.write_table(pa.concat_tables([layout.empty_table(), *held]))
        self.output.define(self.path)
