"""The physics of a close approach, on batches of encounters, using only NumPy and SciPy.

`geometry` has the frames and the encounter plane, and `elements` the orbital elements. `probability_2d` and
`probability_3d` compute an encounter's Pc, and `burn` the effect of a manoeuvre. Units are SI unless a name says
otherwise. RTN is an object's radial, along-track and cross-track frame.
"""
