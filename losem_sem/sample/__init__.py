"""A model and data, validated once into frozen arrays. Nothing later goes back to `TwinData`."""
