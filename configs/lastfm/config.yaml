# How often 992 last.fm users played 100 artists: the paper's Figure 2.
data:
  path: lastfm.parquet
  id: [user, artist]
  outcome: log_plays
  split: split
model:
  python: model.py:MatrixFactorization
resampling: {scheme: folds, count: 5}
features: {quantiles: 20}
loss: {name: tilted, level: 0.5}
method: committee
seed: 1
