// One parameter for each row, by a size that the text does not give away.
data {
  int N;
  vector[N] y;
}
transformed data {
  int M = N;
}
parameters {
  vector[M] z;
}
model {
  z ~ std_normal();
  y ~ normal(z, 1);
}
generated quantities {
  array[N] real y_rep = normal_rng(z, 1);
}
