// Empty: pooling code includes this header without using it.
// Permuting is not pooling; any layout can be described by its strides.
#pragma once
