// Empty: pooling code includes this header without using it.
// It would describe a card to a program's own kernels, and there is no card.
#pragma once
