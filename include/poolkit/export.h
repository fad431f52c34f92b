// Marks the symbols that a shared build exports. Everything else is hidden.
#pragma once

#ifdef POOLKIT_SHARED
#define POOLKIT_API __attribute__((visibility("default")))
#else
#define POOLKIT_API
#endif
