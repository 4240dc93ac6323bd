vector line(vector beta, vector x) {
  return beta[1] + beta[2] * x;
}
