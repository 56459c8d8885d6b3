"""The low-rank kernel SVM: a sample of the rows, features over landmarks, and the model."""
