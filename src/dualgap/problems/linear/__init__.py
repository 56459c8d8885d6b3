"""Linear SVMs: their losses, penalties, bounds and fitted model."""
