"""Cubes and class maps, in ENVI and GeoTIFF files."""
