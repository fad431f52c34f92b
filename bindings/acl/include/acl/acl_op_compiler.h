// Empty: pooling code includes this header without using it.
// The operators are compiled in, so there is no compiler to configure.
#pragma once
