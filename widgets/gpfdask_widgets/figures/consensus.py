"""How complete each sample's consensus is."""

from gpfdask.consensus.process import CONSENSUS
from gpfdask.engine.record import RunRecord
from gpfdask_widgets.blocks import Block, table

MOST_ROWS = 400


def consensus(record: RunRecord) -> list[Block]:
    """Nothing for a run that wrote none."""
    if (rows := record.tables.get(CONSENSUS)) is None:
        return []
    known = (1000 * (rows.length - rows.unknown) // rows.length) / 10  # 100 only without any N
    worst = rows.assign(known=known).nsmallest(MOST_ROWS, "known")
    worst = worst.set_axis(["Sample", "Length", "N", "Known (%)"], axis=1)
    return [table("Consensus sequences", worst, note="the least complete first")]
