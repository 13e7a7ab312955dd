"""Timings by the clock of the GPU, behind `neuralpom bench`."""
