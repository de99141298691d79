"""Phase from reads: links between heterozygous sites, their sets, and the seams of partitions."""
