"""Streamlit only: a module or folder for each page, and the parts that several pages share."""
