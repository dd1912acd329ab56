"""Plain results in, Plotly figures out."""
