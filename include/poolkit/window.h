// What the operators on windows share.
#pragma once

namespace poolkit {

enum class Padding {
  kExplicit,   ///< pad_before and pad_after.
  kValid,      ///< None.
  kSame,       ///< As much as gives ceil(in / stride) outputs; an odd cell goes last.
  kSameLower,  ///< The same, but an odd cell goes first.
};

/// How the position of each maximum is reported. A window with no real cell gives -1, which for an
/// unsigned type is its largest value.
enum class IndexKind {
  kNone,
  /// Within the channel's plane, as PyTorch counts. int64, or int32 if the plane fits.
  kPlane,
  /// Within the window, padding included: the smallest state for a backward pass. uint8 for up to
  /// 255 cells, uint16 for up to 65,535, and int32 beyond.
  kWindow,
  /// Within the whole tensor, row-major: ONNX's storage_order 0. int64.
  kTensor,
  /// The same, but with the first spatial axis fastest: ONNX's storage_order 1. int64.
  kTensorColumnMajor,
};

}  // namespace poolkit
