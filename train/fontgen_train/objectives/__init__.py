"""The training objective of each model: its losses, optimizers and batch composition."""
