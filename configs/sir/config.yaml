# How strongly should each region respond to an epidemic, given ten surveys of 1,000 people?
simulations:
  prior: simulator.py:prior
  simulator: simulator.py:simulator
  parameters: [beta, gamma]
  summaries: [day_0, day_17, day_34, day_51, day_68, day_85, day_102, day_119, day_136, day_153]
  budget: 5000                # raise it, and only the new ones are simulated
  test: 2000
decision:                     # in a file of their own, so that changing them simulates nothing
  target: cost.py:reproduction_number
  cost: cost.py:cost
  actions: {interval: [0, 100]}
observations:
  path: regions.csv           # simulated, from the same prior
  id: [region]
seed: 1
