"""Streamlit only. What every section shares is here, and the rest is in a folder for each section."""
