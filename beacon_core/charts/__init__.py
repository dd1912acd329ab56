"""Build Plotly figures from tables and results. Nothing here reads data or uses Streamlit.

`event` draws one event, `evidence` the results of an evaluation, and `leakage` those of the leakage experiment. `style`
holds what they share.
"""
