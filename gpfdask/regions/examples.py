"""Two small simulated datasets, with the fields of PyGMQL's examples."""

import numpy as np
import pandas as pd

from gpfdask.regions.dataset import GDataframe, GMQLDataset
from gpfdask.regions.errors import one_of
from gpfdask.regions.loading import from_pandas

SAMPLES = {"Example_Dataset_1": 7, "Example_Dataset_2": 6}
REGIONS = 5  # of each sample
CELLS = ("AG04450", "normal", "M", 3), ("K562", "cancer", "F", 1), ("HeLa-S3", "cancer", "F", 2)


def get_example_dataset(
    name: str = "Example_Dataset_1", load: bool = False
) -> GMQLDataset | GDataframe:
    """One of two small simulated datasets; with `load`, as a GDataframe."""
    count = SAMPLES[one_of(name, SAMPLES, "the example's name")]
    random, size = np.random.default_rng(count), count * REGIONS
    start = 10 * random.integers(5, 50, size)
    regs = pd.DataFrame(
        {
            "sample": np.arange(size) // REGIONS,
            "chr": random.choice(["chr1", "chr2"], size),
            "start": start,
            "stop": start + 10 * random.integers(1, 9, size),
            "source": "GMQL",
            "feature": "Region",
            "score": random.integers(1, 11, size).astype(float),
            "frame": ".",
            "name": ".",
            "signal": random.integers(5, 40, size).astype(float),
            "pvalue": random.uniform(1, 50, size).round(4),
            "qvalue": -1.0,
            "peak": -1.0,
        }
    )
    cells = [CELLS[number % len(CELLS)] for number in range(count)]
    meta = pd.DataFrame(cells, columns=["cell", "cell_karyotype", "sex", "cell_tier"]).assign(
        ID=np.arange(1, count + 1),
        patient_age=random.integers(30, 80, count),
        avg_score=regs.groupby("sample").score.mean(),
    )
    example = from_pandas(regs, meta, sample_name="sample")
    return example if load else example.to_GMQLDataset()
