// Succeeds if it can train a model, and so can the source that nvcc built, if there is one.
#include "learn.hpp"

bool learns_under_nvcc();

int main() {
#ifdef WITH_NVCC
  if (!learns_under_nvcc()) return 1;
#endif
  return learns() ? 0 : 1;
}
