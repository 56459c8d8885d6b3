"""From the cells of a table to the numbers that an SVM takes, and back to labels."""
