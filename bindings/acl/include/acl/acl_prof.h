// Empty: pooling code includes this header without using it.
// There is no profiler; POOLKIT_VERBOSE=1 times each launch.
#pragma once
