parameters {
  real mu;
}
model {
  mu ~ normal(3, 1);
}
generated quantities {
  array[2] real y = {mu + 10, mu + 20};
  matrix[2, 3] grid = [[11, 12, 13], [21, 22, 23]];
  vector[3] odd = [not_a_number(), positive_infinity(), negative_infinity()]';
  tuple(real, array[2] int) pair = (mu, {1, 2});
  complex z = to_complex(1, 2);
}
