// NVTX's nested ranges. The simulator counts them by name.
#pragma once

int nvtxRangePushA(const char* message);
int nvtxRangePop();
