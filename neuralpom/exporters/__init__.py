"""Turning a model into files for an engine: arrays, shaders, a web page and a Godot material."""
