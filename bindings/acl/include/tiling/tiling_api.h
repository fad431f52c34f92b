// Empty: pooling code includes this header without using it.
// Tiling serves a program's own kernels for a card, which cannot run here.
#pragma once
