"""What users call: for each analysis a short recipe, and how its result describes itself."""
