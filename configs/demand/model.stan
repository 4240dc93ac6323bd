// Daily portions of each ingredient: negative binomial around the ingredient's usual demand.
// The ingredients' weekly patterns are pooled towards the restaurant's.
data {
  int<lower=1> N;
  int<lower=1> I;
  array[N] int<lower=1, upper=I> ingredient;
  int<lower=1> W;
  array[N] int<lower=1, upper=W> weekday;
  vector<lower=0>[N] usual;  // mean demand on earlier days
  int<lower=1> K;
  matrix[N, K] X;
  array[N] int<lower=0> y;
}
transformed data {
  vector[N] log_usual = log(usual);
  array[N] int cell;
  for (n in 1:N) {
    cell[n] = (weekday[n] - 1) * I + ingredient[n];
  }
}
parameters {
  vector[W] shared_pattern;
  real<lower=0> pattern_sd;
  array[W] sum_to_zero_vector[I] deviation;  // so that they do not compete with shared_pattern
  vector[K] beta;
  // Far above this bound, rounding errors in the likelihood can trap a chain during warm-up.
  real<lower=0, upper=200> dispersion;
}
transformed parameters {
  matrix[I, W] pattern;
  for (w in 1:W) {
    pattern[:, w] = shared_pattern[w] + pattern_sd * deviation[w];
  }
}
model {
  shared_pattern ~ normal(0, 0.5);
  pattern_sd ~ lognormal(log(0.1), 0.5);
  for (w in 1:W) {
    deviation[w] ~ std_normal();
  }
  beta ~ normal(0, 0.5);
  dispersion ~ lognormal(log(15), 1);
  y ~ neg_binomial_2_log_glm(X, log_usual + to_vector(pattern)[cell], beta, dispersion);
}
