"""scikit-learn's estimators that are made of many fits, with the work shared between those."""
