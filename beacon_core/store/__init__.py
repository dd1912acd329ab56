"""The workspace's SQLite file. All SQL is in this folder.

`Workspace` is the way in, and gives access to the other parts. `connection` opens the file, `rows` converts values, and
`staging` writes an import.
"""
