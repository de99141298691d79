"""The hits of BLAST as regions, to be queried together with other regions."""

from typing import Literal

import numpy as np
import pandas as pd

from gpfdask.blast import Hits
from gpfdask.errors import InputError
from gpfdask.regions.dataset import GDataframe
from gpfdask.regions.loading import from_pandas

PLACES = {"subject": ["saccver", "sstart", "send"], "query": ["qaccver", "qstart", "qend"]}


def hits_as_regions(hits: Hits, on: Literal["subject", "query"] = "subject") -> GDataframe:
    """One sample with a region for each row, counted from 0, and the other columns of -outfmt.

    The strand is "-" where query and subject run against each other; on a protein it is "*".
    """
    if on not in PLACES:
        raise InputError(f"regions lie on the 'subject' or on the 'query', not on {on!r}")
    name, first, last = PLACES[on]
    others = [column for column in hits.options.output.columns if column not in PLACES[on]]
    rows = hits.to_pandas([*PLACES["subject"], *PLACES["query"], *others])
    is_reversed = (rows.sstart > rows.send) != (rows.qstart > rows.qend)
    alphabet = hits.options.kind.database if on == "subject" else hits.options.kind.query
    places = {
        "chr": rows[name],
        "start": np.minimum(rows[first], rows[last]).astype(np.int64) - 1,
        "stop": np.maximum(rows[first], rows[last]).astype(np.int64),
        "strand": np.where(is_reversed, "-", "+") if alphabet == "nucl" else "*",
    }
    return from_pandas(pd.DataFrame(places).join(rows[others]))
