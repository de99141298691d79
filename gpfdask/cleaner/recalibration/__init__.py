"""Base quality recalibration by GATK4's rules: count errors, make a table, look qualities up."""
