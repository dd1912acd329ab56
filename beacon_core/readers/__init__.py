"""Turn files into rows of the message table. Grouping the rows into events is left to `events`.

Start at `reader.Reader`. It unpacks each file (`sources`), passes it to `cdm` or `tables` according to its content, and
records what happened to it (`notes`). `values` parses single columns, and `archive` downloads ESA's data.
"""
