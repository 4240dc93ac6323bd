// Sparse regression under the regularised horseshoe prior (Piironen and Vehtari, 2017).
data {
  int<lower=1> N;
  int<lower=2> D;
  matrix[N, D] X;
  vector[N] y;
  real<lower=0> expected_nonzero;
  real<lower=0> slab_scale;
  real<lower=0> slab_df;
}
transformed data {
  real global_scale = expected_nonzero / ((D - 1) * sqrt(N));
}
parameters {
  real intercept;
  real log_sigma;
  vector[D] z;
  real<lower=0> tau;
  vector<lower=0>[D] lambda;
  real<lower=0> slab;
}
transformed parameters {
  vector[D] beta = z .* inv_sqrt(inv_square(tau * lambda) + inv(square(slab_scale) * slab));
}
model {
  intercept ~ normal(0, 10);
  z ~ std_normal();
  tau ~ cauchy(0, global_scale);
  lambda ~ cauchy(0, 1);
  slab ~ inv_gamma(slab_df / 2, slab_df / 2);
  y ~ normal_id_glm(X, intercept, beta, exp(log_sigma));
}
