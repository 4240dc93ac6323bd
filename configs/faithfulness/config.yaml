# A straight line fitted to a sine: the paper's Figure 5. `pdt reproduce figure5` makes the table.
data:
  path: faithfulness.parquet
  id: [point]
  outcome: y
  split: split
model:
  stan: model.stan
  inputs:
    N: {count: rows}
    x: {column: x}
    y: {column: y}
  predict: predict.py:predict
inference:
  algorithm: nuts
resampling: {scheme: bootstrap, count: 5}
loss: {name: tilted, level: 0.9}
seed: 1
