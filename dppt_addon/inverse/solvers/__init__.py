"""Optimizers. They know the loss and the linear algebra, and nothing of cameras or lights."""
