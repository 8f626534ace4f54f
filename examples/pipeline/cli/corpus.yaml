# What is under `encoder` belongs to the stage `encoded`, and the rest to `preprocessed`.
preprocessing:
  lowercase: true
encoder:
  vocabulary: 40
