"""Two regions, chr1 999 1200 and chr2 0 4, as other programs write them."""

import pandas as pd

FRAME = pd.DataFrame({"chrom": ["chr1", "chr2"], "start": [999, 0], "end": [1200, 4]})
NUMBERED = FRAME.set_axis(range(3), axis=1)

BED_DIALECTS = {
    "pandas": FRAME.to_csv(sep="\t"),
    "pandas, commas": FRAME.to_csv(),
    "pandas, reals": FRAME.astype({"start": float, "end": float}).to_csv(sep="\t", index=False),
    "pandas, numbered columns": NUMBERED.to_csv(sep="\t", index=False),
    "pandas, numbered columns and rows": NUMBERED.to_csv(sep="\t"),
    "pandas, other order": FRAME[["start", "end", "chrom"]].to_csv(sep="\t", index=False),
    "R": '"chr" "start" "end"\n"1" "chr1" 999 1200\n"2" "chr2" 0 4\n',
    "R, no names": "V1\tV2\tV3\n7\tchr1\t999\t1.2e+03\n9\tchr2\t0e+00\t4\n",
    "R, csv2": '"";"chr";"start";"end"\n"1";"chr1";999;1200\n"2";"chr2";0;4\n',
    "R, seqnames": "seqnames\tstart\tend\nchr1\t999\t1200\nchr2\t0\t4\n",
    "R, ranges": "seqnames\tstart\tend\twidth\tstrand\nchr1\t1000\t1200\t201\t*\nchr2\t1\t4\t4\n",
    "BioMart": "Chromosome/scaffold name,Gene start (bp),Gene end (bp)\nchr1,1000,1200\nchr2,1,4\n",
    "title": "Targets of our panel, version 2\t\t\n\nchr1\t999\t1200\nchr2\t0\t4\n",
    "titles, headings": "Table 1\nMade\t2024-01\nChr\tStart\tEnd\nchr1\t999\t1200\nchr2\t0\t4\n",
    "unknown headings": "where\tfrom\tto\nchr1\t999\t1200\nchr2\t0\t4\n",
    "a comment that names the columns": "# columns: chr start end\nchr1\t999\t1200\nchr2\t0\t4\n",
}
