"""Read tables of messages, outcomes or satellites from CSV, Parquet or xlsx.

`formats` and `workbook` extract the cells. `headings` and `kinds` work out what the columns and the table are, and
`rows` parses the values. `table_reader` runs these steps in order. `fleet` reads a list of satellites.
"""
