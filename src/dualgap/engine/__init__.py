"""Many fits of one estimator, on many splits and with many parameters, that share their work."""
