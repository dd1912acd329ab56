"""The physics of a close approach, on batches of encounters, using only NumPy and SciPy.

`frames` and `elements` describe orbits, and `plane` the geometry of an encounter. `probability_2d` and `probability_3d`
compute its Pc, and `burn` the effect of a manoeuvre. Units are SI unless a name says otherwise. RTN is an object's
radial, along-track and cross-track frame.
"""
