// Runs the exported function at another batch size than the example's.
#include <stdio.h>

void model(const float* weights, long batch, const float* x, float* y);

int main(int argc, char** argv) {
  float weights[12], y[3];
  FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL || fread(weights, sizeof(float), 12, file) != 12) return 2;
  const float x[] = {1, 2, -1, 0, 0, 1};
  model(weights, 3, x, y);
  printf("%g %g %g\n", y[0], y[1], y[2]);
  return y[0] == 205 && y[1] == 20 && y[2] == 12 ? 0 : 1;
}
