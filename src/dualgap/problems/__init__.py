"""The mathematics: problems, their certificates and the fitted models."""
