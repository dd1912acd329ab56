"""Streamlit pieces and caches that pages share."""
