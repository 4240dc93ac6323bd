// A regression with known noise, so that its posterior is Gaussian.
functions {
  #include "parts/line.stan"
}
data {
  int<lower=1> N;
  vector<lower=-1000>[N] x;
  vector[N] y;
  int<lower=0, upper=1> broken;
}
transformed data {
  vector[N] centred = x - mean(x);
  real offset_by_chance = normal_rng(0, 1);
}
parameters {
  vector[2] beta;
  matrix[2, 3] grid;  // centred on 10 i + j, to show each element in its place
}
model {
  if (broken) {
    reject("this program is broken on purpose");
  }
  for (i in 1:2) {
    for (j in 1:3) {
      grid[i, j] ~ normal(10 * i + j, 1);
    }
  }
  beta ~ std_normal();
  profile("likelihood") {
    y ~ normal(line(beta, x), 1);
  }
}
generated quantities {
  array[N] real y_rep = normal_rng(line(beta, x), 1);
  // Its sampler takes more or fewer random numbers as x changes, and fails for a huge x.
  array[N] int count_rep = poisson_log_rng(1 + x);
  array[N] real late_rep = normal_rng(line(beta, x), 1);
  vector[N] corner = rep_vector(grid[1, 3], N);
  array[N] real centred_rep = normal_rng(line(beta, centred), 1);
  array[N] real outcome_rep = normal_rng(line(beta, x) + 0.01 * y, 1);
  array[N] real chance_rep = normal_rng(line(beta, x) + offset_by_chance, 1);
  array[N] real trend_rep = normal_rng(line(beta, x) + linspaced_vector(N, 0, 1), 1);
  real total = sum(y_rep);
}
