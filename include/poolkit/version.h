// The version of these headers, which the build and the Python package read from here. version()
// in runtime.h is that of the library.
#pragma once

#define POOLKIT_VERSION_MAJOR 0
#define POOLKIT_VERSION_MINOR 2
#define POOLKIT_VERSION_PATCH 0

/// For `#if`: 1.2.3 is 10203.
#define POOLKIT_VERSION \
  (POOLKIT_VERSION_MAJOR * 10000 + POOLKIT_VERSION_MINOR * 100 + POOLKIT_VERSION_PATCH)
