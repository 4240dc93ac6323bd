data:
  path: radon.csv
  id: [house]
  outcome: log_radon
  split: split
model:
  stan: model.stan
  inputs:
    N: {count: rows}
    J: {levels: county}
    county: {index: county}
    u: {column: log_uranium}
    x: {column: floor}
    y: {column: log_radon}
  predict: predict.py:predict
# The fit is cut short on purpose, as in the paper, so that there is something to correct.
inference:
  algorithm: meanfield
  iterations: 300
  options: {eta: 0.1, adapt_engaged: false}
resampling: {scheme: bootstrap, count: 5}
features: {draws: 1000, quantiles: 20}
loss: {name: tilted, level: 0.5}
decision: {bounds: [null, null], step: null}
method: committee
prior: {kind: plug_in, weight: null}
seed: 1
