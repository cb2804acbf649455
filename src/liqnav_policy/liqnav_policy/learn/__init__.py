"""Training and export. Only this folder imports torch."""
