"""Where training data comes from: materials, record files and samplers."""
