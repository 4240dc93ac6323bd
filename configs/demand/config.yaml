# How much of seven ingredients a restaurant should order for tomorrow.
data:
  path: demand.csv
  id: [date, ingredient]
  outcome: demand             # tomorrow's rows have none: they are the orders to make
  split: split                # the last eight weeks are kept back, to judge the result
model:
  stan: model.stan
  inputs:
    N: {count: rows}
    I: {levels: ingredient}
    ingredient: {index: ingredient}
    W: {levels: weekday}
    weekday: {index: weekday}
    usual: {column: usual_demand}
    K: {value: 3}
    X: {columns: [trend, holiday, holiday_eve]}
    y: {column: demand}
  predict: predict.py:predict
inference:
  algorithm: nuts
  iterations: 200
  options: {chains: 2, inits: 0.5}
# Rolling backtests. An order is placed once the day before is known, so no dates lie in the gap.
resampling: {scheme: time, column: date, count: 5, gap: 0}
features: {draws: 1000, quantiles: 20}
# The cost of a portion too few and of a portion too many. The table's costs are illustrative.
loss: {name: imbalanced, under: lost_margin, over: waste_cost}
decision: {bounds: [0, null], step: 2}   # packs of two portions
method: committee
seed: 1
