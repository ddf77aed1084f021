"""The delivery promise, checked while processes die, the disk fills and the clock jumps."""
