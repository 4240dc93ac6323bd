// Radon in Minnesota houses: one intercept for each county (Gelman and Hill, 2007).
data {
  int<lower=1> N;
  int<lower=1> J;
  array[N] int<lower=1, upper=J> county;
  vector[N] u;  // log uranium in the county's soil
  vector[N] x;  // 0 if measured in the basement, 1 on the first floor
  vector[N] y;  // log radon
}
parameters {
  vector[J] a;
  vector[2] b;
  real mu_a;
  real<lower=0, upper=100> sigma_a;
  real<lower=0, upper=100> sigma_y;
}
model {
  mu_a ~ std_normal();
  b ~ std_normal();
  a ~ normal(mu_a, sigma_a);
  y ~ normal(a[county] + b[1] * u + b[2] * x, sigma_y);
}
