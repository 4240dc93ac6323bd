# Starch in 80 samples of corn, from 700 near-infrared wavelengths: the paper's Figure 4.
data:
  path: corn.parquet
  id: [sample]
  outcome: starch
  split: split
model:
  stan: model.stan
  inputs:
    N: {count: rows}
    D: {value: 700}
    X: {python: predict.py:spectra}
    y: {column: starch}
    expected_nonzero: {value: 2}
    slab_scale: {value: 5}
    slab_df: {value: 4}
  predict: predict.py:predict
# Mean-field ADVI fails on this posterior, which is the point of the example. Try `nuts` beside it.
inference:
  algorithm: meanfield
resampling: {scheme: folds, count: 5}
features: {draws: 1000, quantiles: 20}
loss: {name: tilted, level: 0.5}
method: committee
seed: 1
