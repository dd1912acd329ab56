"""Labels, features, the ensemble, its calibration and its bundle."""
