"""`install`, `uninstall` and `doctor`."""
