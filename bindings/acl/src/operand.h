// An aclTensor in the library's terms. It is a copy, so the caller may destroy the tensor.
#pragma once

#include <cstdint>

#include "aclnn/acl_meta.h"
#include "poolkit/tensor.h"

namespace poolkit::acl {

class Operand {
 public:
  /// Refuses what the library cannot express, and a view that leaves its storage.
  Operand(const char* name, const aclTensor* tensor);

  /// The `self` of a gradient, which only confirms the type and shape of its `gradInput`.
  static Operand unread_self(const aclTensor* self, const Operand& grad_input);

  const TensorDesc& desc() const { return desc_; }
  bool is_unread() const { return is_unread_; }

  /// The address of element [0, ..., 0]. Refuses a tensor that has elements but no storage yet.
  void* data() const;

  /// Gives this operand and `tensor`, which must be the same view, another storage.
  void move_to(aclTensor* tensor, void* storage);

 private:
  const char* name_;
  TensorDesc desc_;
  int64_t offset_;
  void* storage_;
  bool is_unread_ = false;
};

}  // namespace poolkit::acl
